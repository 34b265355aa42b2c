// What the built-in kernels share. It needs no CUDA headers, so plain clang can compile them.
#pragma once

#ifndef __CUDACC__
#include <__clang_cuda_builtin_vars.h>
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif

#define KERNEL extern "C" __global__ void
#define INLINE static __device__ inline __attribute__((always_inline))

using u32 = unsigned;
using size_t = decltype(sizeof(0));

// Flags lie this many words apart, so that each has a line to itself.
constexpr u32 SPACING = 32;

// These are macros so that a latency trace names the line that uses them.
#define LOAD(order, result, at) \
  asm volatile("ld." order ".u32 %0, [%1];" : "=r"(result) : "l"(at) : "memory")
#define STORE(order, at, value) \
  asm volatile("st." order ".u32 [%0], %1;" ::"l"(at), "r"(value) : "memory")
#define ATOMIC(operation, result, at, value) \
  asm volatile("atom." operation " %0, [%1], %2;" : "=r"(result) : "l"(at), "r"(value) : "memory")
#define AWAIT(order, at, least) \
  for (u32 seen = 0; seen < (least);) LOAD(order, seen, at)

INLINE u32 shuffle(u32 value, u32 lane) {
  asm volatile("shfl.sync.idx.b32 %0, %0, %1, 31, -1;" : "+r"(value) : "r"(lane));
  return value;
}

INLINE u32 warp_ballot(bool vote) {
  u32 lanes;
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }"
               : "=r"(lanes)
               : "r"(u32(vote)));
  return lanes;
}

INLINE void sync_warp() { asm volatile("bar.warp.sync -1;" ::: "memory"); }

INLINE u32 count_bits(u32 bits) {
  asm("popc.b32 %0, %0;" : "+r"(bits));
  return bits;
}

// The sum of `value` over this lane and those below it.
INLINE u32 warp_prefix(u32 value) {
  u32 lane = threadIdx.x % 32;
  for (u32 distance = 1; distance < 32; distance *= 2) {
    u32 below = shuffle(value, lane - distance);
    if (lane >= distance) value += below;
  }
  return value;
}

// Clang 14 moves loads of a kernel's own shared variables above its built-in barrier.
#ifndef __CUDACC__
#define __syncthreads() asm volatile("bar.sync 0;" ::: "memory")
#endif
