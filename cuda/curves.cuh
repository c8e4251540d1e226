// The curves that the kernels can be built for. Each is a namespace with the fields Base and Scalar, and an Endomorphism.
#pragma once
#include "curve/bls12_381.cuh"
#include "curve/bn254.cuh"

// curve_part_name, after the arguments' own macros are expanded.
#define KERNEL_NAME(curve, part, name) JOIN_KERNEL_NAME(curve, part, name)
#define JOIN_KERNEL_NAME(curve, part, name) curve##_##part##_##name
