// A value for each lane of a warp, interleaved in 16-byte vectors, so that accesses coalesce and have no bank conflicts.
#pragma once
#include "../platform.cuh"

template <class T> struct PerLane {
    static constexpr int VECTORS = sizeof(T) / sizeof(Vec4);
    Vec4 vec[VECTORS][WARP];

    // The value, or one of its equal parts.
    template <class Part = T> DEVICE Part get(int part = 0) const {
        constexpr int COUNT = sizeof(Part) / sizeof(Vec4);
        Vec4 own[COUNT];
        UNROLL for (int i = 0; i < COUNT; i++) own[i] = vec[COUNT * part + i][lane_index()];
        Part value;
        memcpy(&value, own, sizeof(Part));
        return value;
    }

    DEVICE void set(const T &value) {
        Vec4 own[VECTORS];
        memcpy(own, &value, sizeof(T));
        UNROLL for (int i = 0; i < VECTORS; i++) vec[i][lane_index()] = own[i];
    }

    // In shared memory: starts copying this lane's value from device memory.
    DEVICE void fetch(const T &from) {
        UNROLL for (int i = 0; i < VECTORS; i++) copy_async(vec[i][lane_index()], reinterpret_cast<const Vec4 *>(&from)[i]);
    }

    // In shared memory: starts copying the start of items[index] for each lane. A group of neighbouring lanes copies
    // each item, in fewer and wider requests. So the warp must synchronise before this, and again after `wait_for_copies`.
    template <class Item> DEVICE void gather(const Item *items, u32 index) {
        constexpr u32 LANES = VECTORS & -VECTORS;
        UNROLL for (u32 i = 0; i < LANES; i++) {
            const u32 owner = WARP / LANES * i + lane_index() / LANES, first = lane_index() % LANES;
            const Vec4 *item = reinterpret_cast<const Vec4 *>(items + (LANES == 1 ? index : __shfl_sync(ALL_LANES, index, owner)));
            UNROLL for (u32 part = 0; part < VECTORS; part += LANES) copy_async(vec[first + part][owner], item[first + part]);
        }
    }

    DEVICE void fetch(const PerLane &from) {
        UNROLL for (int i = 0; i < VECTORS; i++) copy_async(vec[i][lane_index()], from.vec[i][lane_index()]);
    }
};
