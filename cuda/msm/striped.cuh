// A value for each lane of a warp, so laid out that the lanes' accesses coalesce and miss no bank.
#pragma once
#include "../platform.cuh"

template <class T> struct Striped {
    static constexpr int QUADS = sizeof(T) / sizeof(Quad);
    Quad quad[QUADS][WARP];

    DEVICE T get() const {
        Quad own[QUADS];
        UNROLL for (int i = 0; i < QUADS; i++) own[i] = quad[i][lane_index()];
        T value;
        memcpy(&value, own, sizeof(T));
        return value;
    }

    DEVICE void set(const T &value) {
        Quad own[QUADS];
        memcpy(own, &value, sizeof(T));
        UNROLL for (int i = 0; i < QUADS; i++) quad[i][lane_index()] = own[i];
    }

    // In shared memory: starts copying this lane's value from device memory.
    DEVICE void fetch(const T &from) {
        UNROLL for (int i = 0; i < QUADS; i++) start_copy(quad[i][lane_index()], reinterpret_cast<const Quad *>(&from)[i]);
    }

    DEVICE void fetch(const Striped &from) {
        UNROLL for (int i = 0; i < QUADS; i++) start_copy(quad[i][lane_index()], from.quad[i][lane_index()]);
    }
};

// This warp's element of an array in the block's large shared memory.
template <class T> DEVICE T &warp_shared() {
    struct Most {
        T of_warp[8];
    };
    return large_shared<Most>().of_warp[threadIdx.x / WARP];
}
