// Access patterns: kernels in which each thread moves one element.
#pragma once

#include "basics.cuh"

constexpr uint32_t MULTIPLIER = 2654435761u;

template <typename Body>
__global__ void each_thread(uint32_t size, Body body) {
  const uint32_t i = thread_number();
  if (i < size) body(i);
}

template <typename Body>
Time time_each_thread(Run& run, uint32_t size, Body body) {
  const uint32_t threads = run.number("threads", 256);
  return {microseconds([&] { each_thread<<<blocks_for(size, threads), threads>>>(size, body); })};
}

// The side of a copy that is out of order.
enum class Side { Load, Store };

template <Side side>
struct Strided {
  uint32_t *a, *b;
  uint64_t stride;
  __device__ void operator()(uint32_t i) const {
    if constexpr (side == Side::Load) b[i] = a[i * stride] + 1;
    if constexpr (side == Side::Store) a[i * stride] = b[i] + 1;
  }
};

template <Side side>
Time strided(Run& run) {
  const uint64_t size = run.number("size", 4 << 20), stride = run.number("stride", 4);
  Buffer a(size * stride), b(size);
  return time_each_thread(run, size, Strided<side>{a.words, b.words, stride});
}

struct Sum {
  uint32_t *a, *b, *c;
  __device__ void operator()(uint32_t i) const { c[i] = a[i] + b[i]; }
};

inline Time vector_add(Run& run) {
  const uint32_t size = run.number("size", 16 << 20);
  Buffer a(size), b(size), c(size);
  return time_each_thread(run, size, Sum{a.words, b.words, c.words});
}

// Writes `i * multiplier` modulo `span`.
struct Fill {
  uint32_t* b;
  uint32_t multiplier, span;
  __device__ void operator()(uint32_t i) const {
    b[i] = span == 0 ? i * multiplier : i * uint64_t{multiplier} % span;
  }
};

inline Time fill(Run& run) {
  const uint32_t size = run.number("size", 16 << 20);
  Buffer b(size);
  return time_each_thread(run, size, Fill{b.words, MULTIPLIER, 0});
}

template <Side side>
struct Transpose {
  uint32_t *a, *b;
  uint32_t n;
  __device__ void operator()(uint32_t i) const {
    if constexpr (side == Side::Load) b[i] = a[i % n * n + i / n];
    if constexpr (side == Side::Store) b[i % n * n + i / n] = a[i];
  }
};

template <Side side>
Time transpose(Run& run) {
  const uint32_t n = run.number("size", 2048);
  if (n >= 1 << 16) throw std::runtime_error("`size` is below 64K");
  Buffer a(n * n), b(n * n);
  return time_each_thread(run, n * n, Transpose<side>{a.words, b.words, n});
}

template <Side side>
struct Indexed {
  uint32_t *index, *dense, *sparse;
  __device__ void operator()(uint32_t i) const {
    if constexpr (side == Side::Load) dense[i] = sparse[index[i]];
    if constexpr (side == Side::Store) sparse[index[i]] = dense[i];
  }
};

template <Side side>
Time indexed(Run& run) {
  const uint32_t size = run.number("size", 2 << 20), span = run.number("span", 16 << 20, 0);
  Buffer index(size), dense(size), sparse(span == 0 ? size : span);
  each_thread<<<blocks_for(size, 256), 256>>>(size,
                                              Fill{index.words, span == 0 ? 1 : MULTIPLIER, span});
  return time_each_thread(run, size, Indexed<side>{index.words, dense.words, sparse.words});
}
