// The CUDA built-ins that the kernels use, for a plain C++ compiler. See cuda/platform.cuh.
#pragma once
#include "fibers.h"

#include <cstring>

#define EMULATED
#define DEVICE inline
#define DEVICE_CALL __attribute__((noinline))
#define CONSTEXPR constexpr
#define UNROLL _Pragma("GCC unroll 24")
#define NO_UNROLL
#define KERNEL(name, threads, blocks_per_sm, Args, function) \
    static const Kernel name(STRING_OF(name), threads, sizeof(Args), \
                             [](const void *args) { function(*static_cast<const Args *>(args)); });
#define STRING_OF(name) #name

#define __device__
// One thread runs one block at a time.
#define __shared__ static thread_local
#define threadIdx fiber_place.thread
#define blockIdx fiber_place.block
#define blockDim fiber_place.block_size
#define gridDim fiber_place.grid_size

inline void __syncthreads() { block_barrier(); }
inline void __syncwarp() { warp_exchange(0); }
inline unsigned __shfl_sync(unsigned, unsigned value, unsigned lane) { return warp_exchange(value)[lane % 32]; }

// Switching fibers is most of a shuffle's time here, so a value of many words takes one exchange.
template <class T> T shuffle_whole(const T &value, unsigned lane) {
    // By the exchange's round: a lane may still be reading one when another writes the next.
    __shared__ T values[2][32];
    T *round = values[warp_round()];
    round[threadIdx.x % 32] = value;
    __syncwarp();
    return round[lane % 32];
}

inline unsigned __ballot_sync(unsigned, bool vote) {
    const unsigned *votes = warp_exchange(vote);
    unsigned mask = 0;
    for (unsigned lane = 0; lane < 32; lane++) mask |= votes[lane] << lane;
    return mask;
}

inline bool __any_sync(unsigned mask, bool vote) { return __ballot_sync(mask, vote) != 0; }

inline unsigned atomicAdd(unsigned *counter, unsigned value) { return (*counter += value) - value; }

inline int __popc(unsigned value) { return __builtin_popcount(value); }
inline int __popcll(unsigned long long value) { return __builtin_popcountll(value); }
inline int __ffs(unsigned value) { return __builtin_ffs(value); }
inline int __ffsll(unsigned long long value) { return __builtin_ffsll(value); }
inline int __clz(unsigned value) { return value ? __builtin_clz(value) : 32; }

inline unsigned __brev(unsigned value) {
    unsigned reversed = 0;
    for (int bit = 0; bit < 32; bit++) reversed |= (value >> bit & 1) << (31 - bit);
    return reversed;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned bits) {
    return ((unsigned long long)high << 32 | low) >> bits % 32;
}

inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned bits) {
    return ((unsigned long long)high << 32 | low) << bits % 32 >> 32;
}

// One output of a tensor core.
template <int COUNT> unsigned dot_bytes(const void *a, const void *b) {
    const auto *x = static_cast<const unsigned char *>(a), *y = static_cast<const unsigned char *>(b);
    int sum = 0;
    for (int i = 0; i < COUNT; i++) sum += short(x[i]) * short(y[i]);
    return sum;
}
