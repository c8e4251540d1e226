// Carry chains and a signed multiply-add: the integer arithmetic that differs between a device and the emulator.
#pragma once
#include "../platform.cuh"

// a·b + c, in one instruction. From plain C++ or `mad.wide`, the assembler splits off the addition.
// It overwrites the carry flag, so no chain may be under way.
DEVICE i64 multiply_add(int a, int b, i64 c) {
#ifndef EMULATED
    u32 low = c, high = c >> 32;
    asm volatile("mad.lo.cc.s32 %0, %2, %3, %0; madc.hi.s32 %1, %2, %3, %1;" : "+r"(low), "+r"(high) : "r"(a), "r"(b));
    return u64(high) << 32 | low;
#else
    return i64(a) * b + c;
#endif
}

// One run of additions, or one of subtractions, each taking the carry of the one before.
// A device has a single carry flag, so a chain must end before the next one starts.
#ifndef EMULATED
class CarryChain {
    // Known at compile time once loops are unrolled.
    bool started = false;

public:
    DEVICE u32 add(u32 a, u32 b) {
        u32 sum;
        if (started) asm volatile("addc.cc.u32 %0, %1, %2;" : "=r"(sum) : "r"(a), "r"(b));
        else asm volatile("add.cc.u32 %0, %1, %2;" : "=r"(sum) : "r"(a), "r"(b));
        started = true;
        return sum;
    }

    DEVICE u32 sub(u32 a, u32 b) {
        u32 difference;
        if (started) asm volatile("subc.cc.u32 %0, %1, %2;" : "=r"(difference) : "r"(a), "r"(b));
        else asm volatile("sub.cc.u32 %0, %1, %2;" : "=r"(difference) : "r"(a), "r"(b));
        started = true;
        return difference;
    }

    // (high, low) += a·b. The assembler fuses the two halves into one wide multiply-add.
    DEVICE void mad(u32 &low, u32 &high, u32 a, u32 b) {
        if (started)
            asm volatile("madc.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                         : "+r"(low), "+r"(high) : "r"(a), "r"(b));
        else
            asm volatile("mad.lo.cc.u32 %0, %2, %3, %0; madc.hi.cc.u32 %1, %2, %3, %1;"
                         : "+r"(low), "+r"(high) : "r"(a), "r"(b));
        started = true;
    }
};
#else
class CarryChain {
    u64 carry = 0;

public:
    DEVICE u32 add(u32 a, u32 b) {
        u64 sum = u64(a) + b + carry;
        carry = sum >> 32;
        return u32(sum);
    }

    DEVICE u32 sub(u32 a, u32 b) {
        u64 difference = u64(a) - b - carry;
        carry = difference >> 63;
        return u32(difference);
    }

    DEVICE void mad(u32 &low, u32 &high, u32 a, u32 b) {
        u64 product = u64(a) * b + low + carry, upper = (product >> 32) + high;
        low = u32(product), high = u32(upper), carry = upper >> 32;
    }
};
#endif
