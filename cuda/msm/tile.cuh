// One block's share of a counting sort.
//
// Scattered writes and atomics are what a sort pays for. So a block counts its tile in shared memory,
// reserves each key's output range with one atomic, and writes the digits of a key side by side.
#pragma once
#include "scan.cuh"

constexpr u32 TILE_THREADS = 512, TILE_DIGITS = 8192, TILE_KEYS = 4096;

struct alignas(8) Digit {
    u32 bucket, entry;
};

// Where a tile's digits are counted: digit d in counters[(d.bucket >> shift) − first_key].
struct SortKeys {
    u32 *counters;
    u32 shift, first_key;
    // The keys that shared memory counts, at most TILE_KEYS. Digits with later keys go one by one.
    u32 count;

    DEVICE u32 of(const Digit &digit) const { return (digit.bucket >> shift) - first_key; }
};

// Fills `sizes` with the digits of each key, and hands the others to `on_overflow`.
template <class Each, class Beyond> DEVICE void count_keys(u32 *sizes, const SortKeys &keys, Each each, Beyond on_overflow) {
    for (u32 key = threadIdx.x; key < keys.count; key += TILE_THREADS) sizes[key] = 0;
    __syncthreads();
    each([&](const Digit &digit) {
        if (keys.of(digit) < keys.count) atomicAdd(sizes + keys.of(digit), 1);
        else on_overflow(atomicAdd(keys.counters + keys.of(digit), 1), digit);
    });
    __syncthreads();
}

// Adds a tile's digits to the counters. `each(visit)` visits this thread's share of them.
template <class Each> DEVICE void count_tile(const SortKeys &keys, Each each) {
    __shared__ u32 sizes[TILE_KEYS];
    count_keys(sizes, keys, each, [](u32, const Digit &) {});
    for (u32 key = threadIdx.x; key < keys.count; key += TILE_THREADS)
        if (sizes[key] != 0) atomicAdd(keys.counters + key, sizes[key]);
}

struct TileBuffer {
    Digit digits[TILE_DIGITS];
    // Each key's next index in `digits`, and the offset from an index there to one in the output.
    u32 places[TILE_KEYS], shifts[TILE_KEYS];
};

static_assert(sizeof(TileBuffer) == 96 << 10, "the host asks for this much, and sm_86 has no more than 99 KiB");

// Calls put(place, digit) for each of a tile's digits, with the output index that it reserves from the counters.
template <class Each, class Put> DEVICE void place_tile(const SortKeys &keys, Each each, Put put) {
    constexpr u32 OWN_KEYS = TILE_KEYS / TILE_THREADS;
    __shared__ u32 buffered;
    TileBuffer &buffer = dynamic_shared<TileBuffer>();
    if (threadIdx.x == 0) buffered = 0;
    count_keys(buffer.places, keys, each, put);

    u32 sizes[OWN_KEYS], starts[OWN_KEYS], total = 0;
    UNROLL for (u32 i = 0, key = threadIdx.x; i < OWN_KEYS; i++, key += TILE_THREADS) {
        total += sizes[i] = key < keys.count ? buffer.places[key] : 0;
        starts[i] = sizes[i] != 0 ? atomicAdd(keys.counters + key, sizes[i]) : 0;
    }
    u32 place = reserve_range(&buffered, total);
    UNROLL for (u32 i = 0, key = threadIdx.x; i < OWN_KEYS; place += sizes[i++], key += TILE_THREADS)
        if (sizes[i] != 0) buffer.places[key] = place, buffer.shifts[key] = starts[i] - place;
    __syncthreads();

    each([&](const Digit &digit) {
        if (keys.of(digit) < keys.count) buffer.digits[atomicAdd(buffer.places + keys.of(digit), 1)] = digit;
    });
    __syncthreads();
    for (u32 i = threadIdx.x; i < buffered; i += TILE_THREADS) {
        const Digit digit = buffer.digits[i];
        put(i + buffer.shifts[keys.of(digit)], digit);
    }
}
