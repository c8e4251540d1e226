// Times each way of multiplying in BLS12-381's base field, and checks that they agree.
// Build with: nvcc -std=c++17 -O3 -arch=sm_90 arithmetic.cu
#include <cstdio>
#include <cstdlib>

#include "../curve/bls12_381.cuh"
#include "../field/lane.cuh"
#include "../field/tensor.cuh"
#include "fp64.cuh"

using P = bls12_381::Base;
using F = Fp<P>;
constexpr int THREADS = 128, BLOCKS_EACH = 12, PRODUCTS = 2000, RUNS = 5;

struct Tensor : WarpMath<P> {
    DEVICE Tensor() : WarpMath<P>{own_scratch()} {}

    static DEVICE Scratch &own_scratch() {
        __shared__ Scratch of_warp[THREADS / WARP];
        return of_warp[threadIdx.x / WARP];
    }
};

static void check(cudaError_t error) {
    if (error == cudaSuccess) return;
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    exit(1);
}

DEVICE u32 mix(u64 x) {
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15ull + 1;
    x = (x ^ x >> 29) * 0xd6e8feb86659fd93ull;
    return x >> 32;
}

DEVICE F random_element(u64 seed) {
    F element;
    for (int i = 0; i < P::LIMBS; i++) element.value[i] = mix(P::LIMBS * seed + i) >> (i + 1 == P::LIMBS ? 4 : 0);
    return element;
}

// A chain of products in each thread. Of each four blocks on an SM, those in `fp64_mask` use FP64.
template <class Math> __global__ __launch_bounds__(THREADS, 4) void chain(u32 *digest, u32 sm_count, u32 fp64_mask) {
    const Math math{};
    F a = random_element(2 * thread_index()), b = random_element(2 * thread_index() + 1);
    if (fp64_mask >> (blockIdx.x / sm_count % 4) & 1) {
        Fp64<P> x = Fp64<P>::from(a), y = Fp64<P>::from(b);
        NO_UNROLL for (int i = 0; i < PRODUCTS / 2; i++) x = x * y, y = y * x;
        b = y.to_integer();
    } else {
        NO_UNROLL for (int i = 0; i < PRODUCTS / 2; i++) a = math.mul(a, b), b = math.mul(b, a);
    }
    b = b.canonical();
    u32 sum = 0;
    for (int i = 0; i < P::LIMBS; i++) sum = mix(u64(sum) << 32 | b.value[i]);
    atomicAdd(digest, sum);
}

// Prints the rate, and returns a digest of the results.
template <class Math> static u32 time_chain(const char *name, u32 fp64_mask) {
    int sm_count;
    u32 *on_device, digest;
    cudaEvent_t start, end;
    check(cudaDeviceGetAttribute(&sm_count, cudaDevAttrMultiProcessorCount, 0));
    check(cudaMalloc(&on_device, 4)), check(cudaMemset(on_device, 0, 4));
    check(cudaEventCreate(&start)), check(cudaEventCreate(&end));
    for (int run = 0; run <= RUNS; run++) {
        chain<Math><<<BLOCKS_EACH * sm_count, THREADS>>>(on_device, sm_count, fp64_mask);
        if (run == 0) check(cudaEventRecord(start));
    }
    float ms;
    check(cudaEventRecord(end)), check(cudaMemcpy(&digest, on_device, 4, cudaMemcpyDeviceToHost));
    check(cudaEventElapsedTime(&ms, start, end));
    printf("%-36s %5.1f G/s\n", name, 1e-6 * RUNS * BLOCKS_EACH * sm_count * THREADS * PRODUCTS / ms);
    return digest;
}

int main() {
    const u32 expected = time_chain<LaneMath<P>>("integer", 0b0000);
    const u32 others[] = {
        time_chain<Tensor>("integer, reduced on tensor cores", 0b0000),
        time_chain<LaneMath<P>>("FP64", 0b1111),
        time_chain<LaneMath<P>>("half integer, half FP64", 0b0101),
        time_chain<Tensor>("half tensor, half FP64", 0b0101),
    };
    for (u32 digest : others)
        if (digest != expected) return fprintf(stderr, "the results differ\n"), 1;
}
