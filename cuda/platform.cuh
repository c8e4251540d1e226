// What the kernels need from their compiler.
//
// They include no toolkit header, so one source serves nvcc, NVRTC and a plain C++ compiler. The
// last must define EMULATED, and supply the CUDA built-ins and the macros below.
#pragma once

using u8 = unsigned char;
using u32 = unsigned int;
using u64 = unsigned long long;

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

template <class T> CONSTEXPR T lesser(T a, T b) { return a < b ? a : b; }

template <class T> CONSTEXPR T greater(T a, T b) { return a < b ? b : a; }

// The low `bits` bits of `value`, in reverse order.
DEVICE u32 reverse_bits(u32 value, u32 bits) { return bits == 0 ? 0 : __brev(value) >> (32 - bits); }

// The unit of a 16-byte memory access.
struct alignas(16) Quad {
    u32 word[4];
};

// Shared memory past the 48 KiB that a kernel may declare. The host gives its size at each launch.
template <class T> DEVICE T &large_shared() {
#ifndef EMULATED
    extern __shared__ Quad large_shared_memory[];
    return *reinterpret_cast<T *>(large_shared_memory);
#else
    __shared__ T memory;
    return memory;
#endif
}

// Quads in shared memory. The compiler cannot see where the address came from, and so keeps it in a
// register where it would work it out again for each use.
struct SharedQuads {
#ifndef EMULATED
    u32 address;

    static DEVICE SharedQuads from(Quad *first) {
        u32 address = __cvta_generic_to_shared(first);
        asm volatile("" : "+r"(address));
        return {address};
    }

    // nvcc 13.0 never finishes some kernels that turn the address back into a pointer.
    DEVICE Quad get(int index) const {
        Quad quad;
        asm volatile("ld.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.word[0]), "=r"(quad.word[1]), "=r"(quad.word[2]), "=r"(quad.word[3])
                     : "r"(address + 16 * index) : "memory");
        return quad;
    }

    DEVICE void set(int index, const Quad &quad) const {
        asm volatile("st.shared.v4.u32 [%4], {%0, %1, %2, %3};"
                     :: "r"(quad.word[0]), "r"(quad.word[1]), "r"(quad.word[2]), "r"(quad.word[3]),
                        "r"(address + 16 * index) : "memory");
    }
#else
    Quad *first;

    static SharedQuads from(Quad *first) { return {first}; }
    Quad get(int index) const { return first[index]; }
    void set(int index, const Quad &quad) const { first[index] = quad; }
#endif
};

// Starts a copy of a word or a quad from device memory to shared memory, which takes no register and
// stalls nothing until `finish_copies`. Quads bypass the L1 cache, and leave it to spilled registers.
template <class T> DEVICE void start_copy(T &to, const T &from) {
#ifndef EMULATED
    const u32 address = __cvta_generic_to_shared(&to);
    if (sizeof(T) == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(&from) : "memory");
    else asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(address), "l"(&from) : "memory");
#else
    to = from;
#endif
}

// Waits for this thread's copies.
DEVICE void finish_copies() {
#ifndef EMULATED
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// The value that another lane holds. All lanes must call it together.
template <class T> DEVICE T from_lane(const T &value, u32 lane) {
    struct Words {
        u32 word[sizeof(T) / 4];
    } words;
    memcpy(&words, &value, sizeof(T));
    UNROLL for (u32 i = 0; i < sizeof(T) / 4; i++) words.word[i] = __shfl_sync(ALL_LANES, words.word[i], lane);
    T other;
    memcpy(&other, &words, sizeof(T));
    return other;
}
