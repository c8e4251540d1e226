// Inversions that share one in Fp. Going forth multiplies the values up, and leaves a note for each.
// Going back takes the product's inverse and the notes, last first, and gives the inverse of each value.
//
// In Fp2 the values' norms are multiplied up, which takes a third fewer products of limbs.
#pragma once
#include "prime.cuh"

template <class P, class Math> DEVICE Fp<P> go_forth(Fp<P> &product, const Fp<P> &value, const Math &math) {
    const Fp<P> note = product;
    product = math.mul(product, value);
    return note;
}

template <class P, class Math> DEVICE Fp2<P> go_forth(Fp<P> &product, const Fp2<P> &value, const Math &math) {
    const Fp<P> norm = math.norm(value);
    return {go_forth(product, norm, math), norm};
}

// The step back has two halves, as the first needs only the note. Its result is for the second.
template <class P, class Math> DEVICE Fp<P> start_back(Fp<P> &inverse, const Fp<P> &note, const Math &math) {
    return math.mul(inverse, note);
}

template <class P, class Math> DEVICE Fp<P> finish_back(Fp<P> &inverse, const Fp<P> &started, const Fp<P> &value, const Math &math) {
    inverse = math.mul(inverse, value);
    return started;
}

template <class P, class Math> DEVICE Fp<P> start_back(Fp<P> &inverse, const Fp2<P> &note, const Math &math) {
    return finish_back(inverse, start_back(inverse, note.c0, math), note.c1, math);
}

template <class P, class Math> DEVICE Fp2<P> finish_back(Fp<P> &, const Fp<P> &over_norm, const Fp2<P> &value, const Math &math) {
    return {math.mul(value.c0, over_norm), math.mul(Fp<P>{Fp<P>::bound() - value.c1.value}, over_norm)};
}
