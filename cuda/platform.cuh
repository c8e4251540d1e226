// What the kernels need from their compiler.
//
// They include no toolkit header, so one source serves nvcc, NVRTC and a plain C++ compiler. The
// last must define EMULATED, and supply the CUDA built-ins and the macros below.
#pragma once

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

#ifndef EMULATED
#define DEVICE __device__ __forceinline__
// A function that is called, not inlined, to keep code small.
#define DEVICE_CALL __device__ __noinline__
#define CONSTEXPR __host__ __device__ constexpr
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
// Defines a kernel that takes one struct, `args`, and runs `function` on it.
#define KERNEL(name, threads, blocks_per_sm, Args, function)                                        \
    extern "C" __global__ void __launch_bounds__(threads, blocks_per_sm) name(const Args args) {    \
        function(args);                                                                             \
    }
#endif

constexpr u32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

DEVICE u32 lane_index() { return threadIdx.x % WARP; }

DEVICE u32 thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// A condition that is the same in all lanes. The vote tells the compiler so, which would otherwise guard each later
// shuffle against a split warp.
DEVICE bool for_whole_warp(bool condition) { return __any_sync(ALL_LANES, condition); }

template <class T> CONSTEXPR T min_of(T a, T b) { return a < b ? a : b; }

template <class T> CONSTEXPR T max_of(T a, T b) { return a < b ? b : a; }

// The low `bits` bits of `value`, in reverse order.
DEVICE u32 reverse_bits(u32 value, u32 bits) { return bits == 0 ? 0 : __brev(value) >> (32 - bits); }

// The index that a thread takes, so that a warp's elements lie in runs both in natural and in bit-reversed order: bits 3
// and 4 of the thread's number become the top two of the index. A thread past the last index keeps its number.
DEVICE u32 index_for_reversal(u32 thread, u32 bits) {
    return bits < 5 || thread >> bits ? thread : thread % 8 | thread / 32 * 8 | (thread / 8 % 4) << (bits - 2);
}

// Four words, the unit of a 16-byte memory access, as CUDA's `uint4`.
struct alignas(16) Vec4 {
    u32 word[4];
};

// The block's dynamic shared memory, which may pass 48 KiB. The host gives its size at each launch.
template <class T> DEVICE T &dynamic_shared() {
#ifndef EMULATED
    extern __shared__ Vec4 dynamic_shared_memory[];
    return *reinterpret_cast<T *>(dynamic_shared_memory);
#else
    __shared__ T memory;
    return memory;
#endif
}

// A pointer to vectors in shared memory. It hides the address's origin from the compiler, which then keeps
// the address in a register instead of recomputing it for each use.
struct SharedPointer {
#ifndef EMULATED
    u32 address;

    static DEVICE SharedPointer from(Vec4 *first) {
        u32 address = __cvta_generic_to_shared(first);
        asm volatile("" : "+r"(address));
        return {address};
    }

    // nvcc 13.0 never finishes some kernels that turn the address back into a pointer.
    DEVICE Vec4 get(int index) const {
        Vec4 vec;
        asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(vec.word[0]), "=r"(vec.word[1]), "=r"(vec.word[2]), "=r"(vec.word[3])
                     : "r"(address + 16 * index) : "memory");
        return vec;
    }

    DEVICE void set(int index, const Vec4 &vec) const {
        asm volatile("st.shared.v4.u32 [%4], {%0, %1, %2, %3};"
                     :: "r"(vec.word[0]), "r"(vec.word[1]), "r"(vec.word[2]), "r"(vec.word[3]),
                        "r"(address + 16 * index) : "memory");
    }
#else
    Vec4 *first;

    static SharedPointer from(Vec4 *first) { return {first}; }
    Vec4 get(int index) const { return first[index]; }
    void set(int index, const Vec4 &vec) const { first[index] = vec; }
#endif
};

// Starts a copy of a word or a vector from device memory to shared memory, which takes no register and
// stalls nothing until `wait_for_copies`. Vectors bypass the L1 cache, and leave it to spilled registers.
template <class T> DEVICE void copy_async(T &to, const T &from) {
#ifndef EMULATED
    const u32 address = __cvta_generic_to_shared(&to);
    if (sizeof(T) == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(&from) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(&from) : "memory");
#else
    to = from;
#endif
}

// Waits for this thread's copies.
DEVICE void wait_for_copies() {
#ifndef EMULATED
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// The value that another lane holds. All lanes must call it together.
template <class T> DEVICE T shuffle(const T &value, u32 lane) {
#ifndef EMULATED
    struct Words {
        u32 word[sizeof(T) / 4];
    } words;
    memcpy(&words, &value, sizeof(T));
    UNROLL for (u32 i = 0; i < sizeof(T) / 4; i++) words.word[i] = __shfl_sync(ALL_LANES, words.word[i], lane);
    T other;
    memcpy(&other, &words, sizeof(T));
    return other;
#else
    return shuffle_whole(value, lane);
#endif
}
