// Atomics, fences, and the algorithms that are made of them.
#pragma once

#include "patterns.cuh"

inline int scope_of(Run& run) { return run.choice("scope", {"gpu", "cta", "sys"}); }

enum Step { Load, Store, Atomic, Reduction, Fence, StoreFence, StoreLoad };

constexpr uint32_t STEP_LINES = 256;

// Every word holds 0. Adding what a step returns to the next line's number makes that step wait.
template <Step step, Order order, Scope scope>
__global__ void step_kernel(uint32_t* data, uint32_t lines, uint32_t laps, uint32_t zero,
                            unsigned long long* time) {
  if (threadIdx.x % 32 != 0) return;
  uint32_t* const own = data + thread_number() / 32 * lines * LINE_WORDS;
  uint32_t line = 0;
  for (uint32_t next = 0; next < lines; ++next) {
    line = load<Relaxed, Gpu>(own + (next + line) * LINE_WORDS);
  }
  long long start = 0;
  for (uint32_t lap = 0; lap < laps; ++lap) {
    if (lap == 1) start = clock64();
#pragma unroll 1
    for (uint32_t count = 0; count < lines; ++count) {
      uint32_t* const at = own + line * LINE_WORDS;
      uint32_t value = zero;
      if constexpr (step == Load) value = load<order, scope>(at);
      if constexpr (step == Store) store<order, scope>(at, zero);
      if constexpr (step == Atomic) value = add<order, scope>(at, zero);
      if constexpr (step == Reduction) reduce<order, scope>(at, zero);
      if constexpr (step == StoreFence || step == StoreLoad) store<Weak, scope>(at, zero);
      if constexpr (step == Fence || step == StoreFence) fence<order, scope>();
      if constexpr (step == StoreLoad) value = load<order, scope>(at + 1);
      line += 1 + value;
      if (line == lines) line = 0;
    }
  }
  atomicMax(time, static_cast<unsigned long long>(clock64() - start + (line == UINT32_MAX)));
}

inline Time step(Run& run) {
  const int kind = run.choice(
      "op", {"load", "store", "atomic", "reduction", "fence", "store-fence", "store-load"});
  const int order = run.choice("order", {"relaxed", "weak", "acq_rel", "sc"});
  const int scope = scope_of(run);
  const uint32_t laps = run.number("laps", 3, 2), lines = run.number("size", STEP_LINES);
  const uint32_t blocks = run.number("blocks", 1), warps = run.number("occupancy", 1);
  Buffer data(uint64_t{blocks} * warps * lines * LINE_WORDS);
  const double all = cycles(9, [&](unsigned long long* time) {
    constant<Step, 7>(kind, [&](auto step) {
      constant<Order, 4>(order, [&](auto strength) {
        constant<Scope, 3>(scope, [&](auto reach) {
          step_kernel<decltype(step)::value, decltype(strength)::value, decltype(reach)::value>
              <<<blocks, 32 * warps>>>(data.words, lines, laps, 0, time);
        });
      });
    });
  });
  const uint64_t steps = uint64_t{laps - 1} * lines;
  return {all / steps, steps, "laps=1"};
}

enum Layout { OneWord, OneLine, OwnLines };

__global__ void contend_kernel(uint32_t* data, uint32_t size, Layout layout) {
  if (threadIdx.x % 32 != 0) return;
  const uint32_t warp = thread_number() / 32;
  uint32_t* const at = data + (layout == OneWord   ? 0
                               : layout == OneLine ? warp % LINE_WORDS
                                                   : warp * LINE_WORDS);
  uint32_t old = 0;
#pragma unroll 1
  for (uint32_t count = 0; count < size; ++count) old = add<Relaxed, Gpu>(at, 1 + (old >> 31));
}

inline Time contend(Run& run) {
  const auto layout = static_cast<Layout>(run.choice("layout", {"word", "line", "lines"}));
  const uint32_t size = run.number("size", 256), warps = run.number("occupancy", 1);
  Buffer data(sm_count() * warps * LINE_WORDS);
  return {
      microseconds([&] { contend_kernel<<<sm_count(), 32 * warps>>>(data.words, size, layout); })};
}

struct Count {
  uint32_t* counts;
  uint32_t bins;
  __device__ void operator()(uint32_t i) const {
    reduce<Relaxed, Gpu>(counts + (i * MULTIPLIER >> 7) % bins, 1);
  }
};

inline Time histogram(Run& run) {
  const uint32_t size = run.number("size", 1 << 20), bins = run.number("bins", 256);
  Buffer counts(bins);
  return time_each_thread(run, size, Count{counts.words, bins});
}

// cohesim puts each of a workload's buffers at the start of a page.
constexpr uint32_t PAGE_WORDS = 1024;

template <Scope scope>
__global__ void lock_kernel(uint32_t* lock, uint32_t* counter, uint32_t size, uint32_t backoff) {
  uint32_t polls = 0;
  for (uint32_t section = blockIdx.x; section < size; section += gridDim.x) {
    do {
      const uint32_t start = clock(), pause = 1 + scramble(blockIdx.x, polls++, 2 * backoff - 1);
      while (static_cast<uint32_t>(clock()) - start < pause) {
      }
    } while (load<Relaxed, scope>(lock) != 0 || try_lock<scope>(lock) != 0);
    store<Weak, scope>(counter, load<Weak, scope>(counter) + 1);
    store<Ordered, scope>(lock, 0);
  }
}

template <Scope scope>
Time lock(Run& run) {
  const uint32_t size = run.number("size", 512), backoff = run.number("backoff", 400);
  Buffer data(2 * PAGE_WORDS);
  const double time = microseconds(
      [&] {
        lock_kernel<scope><<<sm_count(), 1>>>(data.words, data.words + PAGE_WORDS, size, backoff);
      },
      [&] { data.clear(); });
  if (data.read(PAGE_WORDS) != size) throw std::runtime_error("the lock lost an addition");
  return {time};
}

constexpr uint32_t FLAGS = 16;

// Each flag serves a run of the rounds, and counts the turns that have been taken.
template <Order order, Scope scope>
__global__ void ping_pong_kernel(uint32_t* flags, uint32_t size, uint32_t partner) {
  if (blockIdx.x != 0 && blockIdx.x != partner) return;
  for (uint32_t turn = blockIdx.x != 0; turn < 2 * size; turn += 2) {
    uint32_t* const last = flags + (turn - 1) / 2 % FLAGS * PAGE_WORDS;
    while (turn != 0 && load<order, scope>(last) != turn) {
    }
    store<order, scope>(flags + turn / 2 % FLAGS * PAGE_WORDS, turn + 1);
  }
}

inline Time ping_pong(Run& run) {
  const int order = run.choice("order", {"relaxed", "acq_rel"}) == 0 ? Relaxed : Ordered;
  const bool wide = run.choice("scope", {"gpu", "sys"}) == 1;
  const uint32_t size = run.number("size", 512), partner = run.number("partner", 1);
  if (partner >= sm_count()) throw std::runtime_error("`partner` is below the number of SMs");
  Buffer flags(FLAGS * PAGE_WORDS);
  const auto kernel =
      order == Relaxed ? (wide ? ping_pong_kernel<Relaxed, Sys> : ping_pong_kernel<Relaxed, Gpu>)
                       : (wide ? ping_pong_kernel<Ordered, Sys> : ping_pong_kernel<Ordered, Gpu>);
  return {microseconds([&] { kernel<<<partner + 1, 1>>>(flags.words, size, partner); },
                       [&] { flags.clear(); })};
}

__global__ void barrier_kernel(uint32_t* counter, uint32_t size) {
  for (uint32_t round = 1; round <= size; ++round) {
    reduce<Ordered, Gpu>(counter, 1);
    while (load<Ordered, Gpu>(counter) < round * gridDim.x) {
    }
  }
}

inline Time barrier(Run& run) {
  const uint32_t size = run.number("size", 256), blocks = run.number("blocks", sm_count());
  if (blocks > sm_count()) throw std::runtime_error("`blocks` is at most the number of SMs");
  Buffer counter(1);
  return {microseconds([&] { barrier_kernel<<<blocks, 1>>>(counter.words, size); },
                       [&] { counter.clear(); })};
}
