// Loads, stores, atomics and fences with PTX's orders and scopes, chosen at compile time.
#pragma once

#include <cstdint>
#include <type_traits>

enum Scope { Gpu, Cta, Sys };
// `Ordered` is the strongest order that an access can have: acquire, release or both.
enum Order { Relaxed, Weak, Ordered, Sc };

#define SCOPED(scope, before, after, ...)                                    \
  if constexpr (scope == Cta) asm volatile(before ".cta" after __VA_ARGS__); \
  if constexpr (scope == Gpu) asm volatile(before ".gpu" after __VA_ARGS__); \
  if constexpr (scope == Sys) asm volatile(before ".sys" after __VA_ARGS__)

template <Order order, Scope scope>
__device__ uint32_t load(const uint32_t* at) {
  uint32_t value;
  if constexpr (order == Weak) {
    asm volatile("ld.global.u32 %0, [%1];" : "=r"(value) : "l"(at) : "memory");
  } else if constexpr (order == Relaxed) {
    SCOPED(scope, "ld.relaxed", ".global.u32 %0, [%1];", : "=r"(value) : "l"(at) : "memory");
  } else {
    SCOPED(scope, "ld.acquire", ".global.u32 %0, [%1];", : "=r"(value) : "l"(at) : "memory");
  }
  return value;
}

template <Order order, Scope scope>
__device__ void store(uint32_t* at, uint32_t value) {
  if constexpr (order == Weak) {
    asm volatile("st.global.u32 [%0], %1;" : : "l"(at), "r"(value) : "memory");
  } else if constexpr (order == Relaxed) {
    SCOPED(scope, "st.relaxed", ".global.u32 [%0], %1;", : : "l"(at), "r"(value) : "memory");
  } else {
    SCOPED(scope, "st.release", ".global.u32 [%0], %1;", : : "l"(at), "r"(value) : "memory");
  }
}

template <Order order, Scope scope>
__device__ uint32_t add(uint32_t* at, uint32_t value) {
  uint32_t old;
  if constexpr (order < Ordered) {
    SCOPED(scope, "atom.relaxed", ".global.add.u32 %0, [%1], %2;", : "=r"(old) : "l"(at),
           "r"(value) : "memory");
  } else {
    SCOPED(scope, "atom.acq_rel", ".global.add.u32 %0, [%1], %2;", : "=r"(old) : "l"(at),
           "r"(value) : "memory");
  }
  return old;
}

// An addition that returns nothing.
template <Order order, Scope scope>
__device__ void reduce(uint32_t* at, uint32_t value) {
  if constexpr (order < Ordered) {
    SCOPED(scope, "red.relaxed", ".global.add.u32 [%0], %1;", : : "l"(at), "r"(value) : "memory");
  } else {
    SCOPED(scope, "red.release", ".global.add.u32 [%0], %1;", : : "l"(at), "r"(value) : "memory");
  }
}

template <Scope scope>
__device__ uint32_t try_lock(uint32_t* at) {
  uint32_t old;
  SCOPED(scope, "atom.acquire",
         ".global.cas.b32 %0, [%1], 0, 1;", : "=r"(old) : "l"(at) : "memory");
  return old;
}

template <Order order, Scope scope>
__device__ void fence() {
  if constexpr (order == Sc) {
    SCOPED(scope, "fence.sc", ";", : : : "memory");
  } else {
    SCOPED(scope, "fence.acq_rel", ";", : : : "memory");
  }
}

// Calls `with` with a choice among `count` as a compile-time constant.
template <typename Choice, int count, typename With>
void constant(int choice, With with) {
  if constexpr (count > 0) {
    if (choice == count - 1) return with(std::integral_constant<Choice, Choice(count - 1)>());
    constant<Choice, count - 1>(choice, with);
  }
}

// A number below `bound` that depends only on `a` and `b`.
__device__ inline uint32_t scramble(uint32_t a, uint32_t b, uint32_t bound) {
  const uint32_t mixed = a * 0x9e3779b1u + b * 0x85ebca6bu;
  return __umulhi((mixed ^ mixed >> 15) * 0x2c1b3c6du, bound);
}
