// The number-theoretic transform, on the domain ⟨ω⟩ of size n or on its coset g⟨ω⟩, where g² = ω.
//
// Forward: coefficients in natural order to values in bit-reversed order. Inverse: the way back,
// times n. Stage s splits each of its 2^s blocks, a polynomial modulo x^(2m) − t², into its
// remainders modulo x^m − t and x^m + t. So a block has one twiddle t, and the coset costs nothing:
// it is the other half of the tree for x^(2n) − 1.
//
// Twiddle k is g^(k with its log n bits reversed). Block k of stage s uses twiddle k on the domain,
// and twiddle 2^s + k on the coset. Twiddles are in Montgomery form, so the data keeps its own form.
//
// Twiddle j + k is the product of twiddles j and k when they have no bit in common. So a short table and
// one of the multiples of its length can stand for the whole, at one more product in the last stages.
#pragma once
#include "../field/factor.cuh"

constexpr u32 NTT_THREADS = 256, NTT_TILE_BITS = 10;

// What an inverse transform of a single vector may do to its values as it writes them.
template <class P> struct Weights {
    // Unless they are null, value i becomes value·factors[i]/R + addends[i], canonical. It is only written below `count`.
    const Fp<P> *factors, *addends;
    u32 count;

    struct Loaded {
        Fp<P> factor, addend;
    };

    DEVICE Loaded load(u32 i) const { return i < count ? Loaded{factors[i], addends ? addends[i] : Fp<P>::zero()} : Loaded{}; }

    DEVICE void store(Fp<P> *data, u32 i, const Fp<P> &value, const Loaded &loaded) const {
        if (i < count) data[i] = (value * loaded.factor + loaded.addend).canonical();
    }
};

template <class P> struct NttArgs {
    // Vectors, one after the other. All get the same transform.
    Fp<P> *data;
    const FixedFactor<P> *twiddles;
    u32 log_domain;
    // The stages that this pass covers. It leaves out the first `skipped` of them, which another pass does.
    u32 first_stage, stages, skipped;
    u32 on_coset;
    // With a short table, of 2^short_bits: the twiddles at each multiple of that length.
    u32 short_bits;
    const FixedFactor<P> *strides;
    // Where the pass reads, which may be `data`.
    const Fp<P> *source;
    // For an inverse pass.
    Weights<P> weights;
};

// Shared memory for one tile, with the halves of each element apart, so that neighbouring lanes
// touch neighbouring vectors.
template <class P> struct NttTile {
    Vec4 half[2][1 << NTT_TILE_BITS];

    // Spreads the accesses of the last three stages, whose lanes skip slots, over all banks.
    static DEVICE u32 swizzle(u32 slot) { return slot ^ (slot & 8 ? 7 : 0); }

    DEVICE Fp<P> get(u32 slot) const {
        Fp<P> element;
        UNROLL for (int i = 0; i < 2; i++) {
            const Vec4 vec = half[i][swizzle(slot)];
            UNROLL for (int j = 0; j < 4; j++) element.value[4 * i + j] = vec.word[j];
        }
        return element;
    }

    DEVICE void put(u32 slot, const Fp<P> &element) {
        const Integer<8> &v = element.value;
        UNROLL for (int i = 0; i < 2; i++) half[i][swizzle(slot)] = {{v[4 * i], v[4 * i + 1], v[4 * i + 2], v[4 * i + 3]}};
    }
};

// The mirror image of k between two powers of two, and 0 for 0. For k > 0, 1/twiddle[k] = −twiddle[mirrored(k)].
DEVICE u32 mirrored(u32 k) { return k ^ (0x7fffffffu >> __clz(k | 1)); }

template <bool SHORT, class P> DEVICE Fp<P> twiddled(Fp<P> value, const NttArgs<P> &args, u32 k) {
    const FixedFactor<P> twiddle = args.twiddles[SHORT ? k & ((1u << args.short_bits) - 1) : k];
    if (SHORT && k >> args.short_bits != 0) value = FixedFactor<P>(args.strides[k >> args.short_bits]).times(value);
    return twiddle.times(value);
}

template <bool INVERSE, bool SHORT, class P> DEVICE void butterfly(Fp<P> &low, Fp<P> &high, const NttArgs<P> &args, u32 k) {
    if (INVERSE) {
        const Fp<P> sum = low + high;
        high = k == 0 ? low - high : twiddled<SHORT>(high - low, args, mirrored(k));
        low = sum;
    } else {
        const Fp<P> product = twiddled<SHORT>(high, args, k);
        high = low - product;
        low = low + product;
    }
}

// A block's share of a pass: 2^stages rows, of as many adjacent columns as fit a tile.
template <bool SHORT, class P> struct NttBlock {
    const NttArgs<P> &args;
    NttTile<P> &tile;
    u32 tile_bits = min_of(NTT_TILE_BITS, args.log_domain), column_bits = tile_bits - args.stages;
    u32 stride_bits = args.log_domain - args.first_stage - args.stages, spare_bits = stride_bits - column_bits;
    u32 group = blockIdx.x >> spare_bits;
    u64 start = (u64(group) << (args.stages + stride_bits)) + ((blockIdx.x & ((1u << spare_bits) - 1)) << column_bits);

    // From `start`.
    DEVICE u32 index(u32 slot) const { return (slot >> column_bits << stride_bits) + (slot & ((1u << column_bits) - 1)); }

    // The first stage reads the source or the tile, and the last writes the data or the tile.
    template <bool INVERSE> DEVICE void run_stages(bool reads_source, bool writes_data) const {
        const Fp<P> *source = args.source + start;
        Fp<P> *data = args.data + start;
        const u32 block = group & ((1u << args.first_stage) - 1), steps = args.stages - args.skipped;
        NO_UNROLL for (u32 step = 0; step < steps; step++) {
            const u32 stage = INVERSE ? args.stages - 1 - step : args.skipped + step;
            const u32 gap_bits = tile_bits - 1 - stage, gap = 1u << gap_bits;
            const u32 first_twiddle = ((args.on_coset << args.first_stage) + block) << stage;
            NO_UNROLL for (u32 pair = threadIdx.x; pair < 1u << (tile_bits - 1); pair += NTT_THREADS) {
                const u32 slot = 2 * pair - (pair & (gap - 1));
                Fp<P> low, high;
                if (reads_source && step == 0) low = source[index(slot)], high = source[index(slot + gap)];
                else low = tile.get(slot), high = tile.get(slot + gap);
                butterfly<INVERSE, SHORT>(low, high, args, first_twiddle + (pair >> gap_bits));
                if (writes_data && step + 1 == steps) data[index(slot)] = low, data[index(slot + gap)] = high;
                else tile.put(slot, low), tile.put(slot + gap, high);
            }
            __syncthreads();
        }
    }

    // Runs the inverse stages, and writes the data with any weights.
    DEVICE void finish_inverse(bool reads_source) const {
        run_stages<true>(reads_source, !args.weights.factors);
        if (!args.weights.factors) return;
        NO_UNROLL for (u32 slot = threadIdx.x; slot < 1u << tile_bits; slot += NTT_THREADS)
            args.weights.store(args.data, start + index(slot), tile.get(slot), args.weights.load(start + index(slot)));
    }
};

// Runs some stages. One block for each tile.
template <bool INVERSE, bool SHORT, class P> DEVICE void ntt_pass(const NttArgs<P> &args) {
    __shared__ NttTile<P> tile;
    const NttBlock<SHORT, P> block{args, tile};
    if (INVERSE) block.finish_inverse(true);
    else block.template run_stages<false>(true, true);
}

// The middle of θ, which takes the values of f to those of x·f′(x): the last pass of a forward transform, a
// multiplication by k/2^32, and the first pass of an inverse one. The forward transform of f's values has n times
// coefficient k at the frequency −k. So values stay in natural order. One block for each tile, of a single vector.
template <bool SHORT, class P> DEVICE void derivative_pass(const NttArgs<P> &args) {
    __shared__ NttTile<P> tile;
    const NttBlock<SHORT, P> block{args, tile};
    block.template run_stages<false>(true, false);
    NO_UNROLL for (u32 slot = threadIdx.x; slot < 1u << block.tile_bits; slot += NTT_THREADS) {
        const u32 k = (0 - reverse_bits(block.start + slot, args.log_domain)) & ((1u << args.log_domain) - 1);
        tile.put(slot, times_word(tile.get(slot), k));
    }
    __syncthreads();
    block.finish_inverse(false);
}

template <class P> struct TwiddleArgs {
    FixedFactor<P> *twiddles;
    // g^(2^i) in Montgomery form, for each i below log_domain.
    const Fp<P> *squares;
    u32 log_domain;
};

// One thread for each twiddle.
template <class P> DEVICE void make_twiddles(const TwiddleArgs<P> &args) {
    static_assert(sizeof(FixedFactor<P>) == (P::BITS <= 254 ? 64 : 32), "the host allocates this much");
    if (thread_index() >> args.log_domain) return;
    Fp<P> twiddle = Fp<P>::one();
    for (u32 rest = reverse_bits(thread_index(), args.log_domain); rest != 0; rest &= rest - 1)
        twiddle = twiddle * args.squares[__ffs(rest) - 1];
    args.twiddles[thread_index()] = FixedFactor<P>::of(twiddle);
}
