// A value for each lane of a warp, so laid out that the lanes' accesses coalesce and miss no bank.
#pragma once
#include "../platform.cuh"

template <class T> struct Striped {
    static constexpr int QUADS = sizeof(T) / sizeof(Quad);
    Quad quad[QUADS][WARP];

    // The value, or one of its equal parts.
    template <class Part = T> DEVICE Part get(int part = 0) const {
        constexpr int COUNT = sizeof(Part) / sizeof(Quad);
        Quad own[COUNT];
        UNROLL for (int i = 0; i < COUNT; i++) own[i] = quad[COUNT * part + i][lane_index()];
        Part value;
        memcpy(&value, own, sizeof(Part));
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

    // The same for the start of items[index], by all lanes together: a team of neighbours copies each item, in
    // fewer and wider requests. So the warp must meet before this, and again after `finish_copies`.
    template <class Item> DEVICE void gather(const Item *items, u32 index) {
        constexpr u32 TEAM = QUADS & -QUADS;
        UNROLL for (u32 i = 0; i < TEAM; i++) {
            const u32 owner = WARP / TEAM * i + lane_index() / TEAM, first = lane_index() % TEAM;
            const Quad *item = reinterpret_cast<const Quad *>(items + (TEAM == 1 ? index : __shfl_sync(ALL_LANES, index, owner)));
            UNROLL for (u32 part = 0; part < QUADS; part += TEAM) start_copy(quad[first + part][owner], item[first + part]);
        }
    }

    DEVICE void fetch(const Striped &from) {
        UNROLL for (int i = 0; i < QUADS; i++) start_copy(quad[i][lane_index()], from.quad[i][lane_index()]);
    }
};
