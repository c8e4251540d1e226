// When queued work runs. A card may choose any order that streams and events allow, so the late schedules
// choose two of the worst, and a missing wait then gives a wrong proof.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <utility>

enum class Schedule {
    // In the call that queues it.
    AT_ONCE,
    // Only when something waits for it.
    LATE,
    // The same, except on streams that have had no kernel, which run as early as they can.
    COPIES_FIRST,
};

inline std::atomic<Schedule> schedule;

class Stream : public std::enable_shared_from_this<Stream> {
public:
    // The end of what was queued at some time. It outlives its stream's handle.
    struct Mark {
        std::shared_ptr<Stream> stream;
        unsigned long position;

        void reach() const {
            if (stream) stream->run_to(position);
        }
    };

    void queue(std::function<void()> work, bool is_kernel = false) {
        if (schedule == Schedule::AT_ONCE) return work();
        std::lock_guard guard(lock);
        has_kernels |= is_kernel;
        waiting.push_back(std::move(work)), busy.insert(shared_from_this());
        if (schedule == Schedule::COPIES_FIRST && !has_kernels) mark().reach();
    }

    Mark mark() {
        if (schedule == Schedule::AT_ONCE) return {};
        std::lock_guard guard(lock);
        return {shared_from_this(), done + waiting.size()};
    }

    static void finish_all() {
        std::lock_guard guard(lock);
        for (const auto &stream : std::exchange(busy, {})) stream->mark().reach();
    }

private:
    static inline std::recursive_mutex lock;
    static inline std::set<std::shared_ptr<Stream>> busy;
    std::deque<std::function<void()>> waiting;
    unsigned long done = 0;
    bool has_kernels = false;

    void run_to(unsigned long position) {
        std::lock_guard guard(lock);
        for (; done < position; done++) waiting.front()(), waiting.pop_front();
    }
};
