// Runs a kernel on the calling thread: one block after another, with a block's threads as fibers.
#pragma once

struct Index {
    unsigned x;
};

// The running fiber's place in the grid.
struct Place {
    Index thread, block, block_size, grid_size;
};

extern __thread Place fiber_place;

// A kernel, as `KERNEL` registers it.
struct Kernel {
    const char *name;
    unsigned threads, args_bytes;
    void (*body)(const void *args);
    const Kernel *next;

    Kernel(const char *name, unsigned threads, unsigned args_bytes, void (*body)(const void *));
    static const Kernel *find(const char *name);
};

// False when the threads of a warp met at different kinds of barrier.
bool run_grid(const Kernel &kernel, unsigned blocks, unsigned threads, const void *args);

// Waits for the rest of the block.
void block_barrier();

// Waits for the rest of the warp, and returns the 32 values that its lanes brought.
const unsigned *warp_exchange(unsigned value);

// 0 and 1 in turn, from each exchange to the next.
unsigned warp_round();
