// The packed witness, as the device holds it.
#pragma once
#include "field/integer.cuh"

// A bitmap of wires with a rank index: a member's rank is the number of members below it.
struct RankedSet {
    const u64 *words;
    // The number of members before each word.
    const u32 *ranks;

    DEVICE bool contains(u32 wire) const { return words[wire / 64] >> wire % 64 & 1; }

    DEVICE u32 rank(u32 wire) const { return ranks[wire / 64] + __popcll(words[wire / 64] & ((1ull << wire % 64) - 1)); }
};

struct Witness {
    const u64 *ones;
    // The wires that are neither 0 nor 1.
    RankedSet wide;
    // Their values, as plain integers.
    const Integer<8> *values;

    DEVICE bool is_one(u32 wire) const { return ones[wire / 64] >> wire % 64 & 1; }
};
