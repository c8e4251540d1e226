#include "fibers.h"

#include <cstring>
#include <memory>
#include <ucontext.h>
#include <vector>

__thread Place fiber_place;

static const Kernel *registered;

Kernel::Kernel(const char *name, unsigned threads, unsigned args_bytes, void (*body)(const void *))
    : name(name), threads(threads), args_bytes(args_bytes), body(body), next(registered) {
    registered = this;
}

const Kernel *Kernel::find(const char *name) {
    const Kernel *kernel = registered;
    while (kernel && strcmp(kernel->name, name) != 0) kernel = kernel->next;
    return kernel;
}

namespace {

constexpr unsigned LANES = 32, STACK_BYTES = 128 << 10;

enum State : unsigned { AT_WARP = 1, AT_BLOCK = 2, DONE = 4 };

// `swapcontext` makes two system calls, so it only starts a fiber. Later switches are bare jumps.
using Jump = void *[5];

[[gnu::noipa]] void jump_to(Jump target) { __builtin_longjmp(target, 1); }

[[gnu::noipa]] void switch_to(Jump target, Jump save) {
    if (!__builtin_setjmp(save)) jump_to(target);
}

struct Fiber {
    Jump resume;
    State state;
    std::unique_ptr<char[]> stack;
};

struct Scheduler {
    Jump resume;
    std::vector<std::unique_ptr<Fiber>> fibers;
    const Kernel *kernel;
    const void *args;
    // A lane may still be reading one round's values when another writes the next round's.
    unsigned values[2][LANES], round;

    void pause(State state) {
        Fiber &fiber = *fibers[fiber_place.thread.x];
        fiber.state = state;
        switch_to(resume, fiber.resume);
    }

    void add_fiber();
    unsigned run_warp(unsigned first);
    bool run_block();
};

__thread Scheduler *scheduler;

void fiber_main() {
    for (;;) {
        scheduler->pause(DONE);
        scheduler->kernel->body(scheduler->args);
    }
}

[[gnu::noipa]] void enter(const ucontext_t *context, Jump save) {
    if (!__builtin_setjmp(save)) setcontext(context);
}

void Scheduler::add_fiber() {
    fiber_place.thread.x = fibers.size();
    fibers.emplace_back(new Fiber{{}, DONE, std::unique_ptr<char[]>(new char[STACK_BYTES])});
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {fibers.back()->stack.get(), 0, STACK_BYTES};
    makecontext(&context, fiber_main, 0);
    enter(&context, resume);
}

// Runs a warp until it ends or reaches a block barrier, and returns the states of its lanes. Odd blocks
// take their lanes in reverse, so that a missing barrier shows whichever way the data flows.
unsigned Scheduler::run_warp(unsigned first) {
    for (;;) {
        unsigned states = 0;
        round ^= 1;
        memset(values[round], 0, sizeof values[round]);
        for (unsigned i = 0; i < LANES; i++) {
            fiber_place.thread.x = first + (fiber_place.block.x % 2 ? LANES - 1 - i : i);
            Fiber &fiber = *fibers[fiber_place.thread.x];
            if (fiber.state != DONE) switch_to(fiber.resume, resume);
            states |= fiber.state;
        }
        if ((states & (AT_WARP | AT_BLOCK)) != AT_WARP) return states;
    }
}

bool Scheduler::run_block() {
    for (unsigned thread = 0; thread < fiber_place.block_size.x; thread++) fibers[thread]->state = AT_BLOCK;
    for (unsigned states = 0; states != DONE;) {
        states = 0;
        for (unsigned first = 0; first < fiber_place.block_size.x; first += LANES) states |= run_warp(first);
        if (states & AT_WARP) return false;
    }
    return true;
}

} // namespace

bool run_grid(const Kernel &kernel, unsigned blocks, unsigned threads, const void *args) {
    static thread_local Scheduler own;
    scheduler = &own;
    while (own.fibers.size() < threads) own.add_fiber();
    own.kernel = &kernel, own.args = args;
    fiber_place.block_size.x = threads, fiber_place.grid_size.x = blocks;
    for (fiber_place.block.x = 0; fiber_place.block.x < blocks; fiber_place.block.x++)
        if (!own.run_block()) return false;
    return true;
}

void block_barrier() { scheduler->pause(AT_BLOCK); }

const unsigned *warp_exchange(unsigned value) {
    unsigned *values = scheduler->values[scheduler->round];
    values[fiber_place.thread.x % LANES] = value;
    scheduler->pause(AT_WARP);
    return values;
}

unsigned warp_round() { return scheduler->round; }
