// Kernels in ordinary CUDA C++ that check themselves. Each runs as 4 blocks of 64 threads with a
// zeroed buffer, traps on a wrong value, and counts its threads in `memory[0]` as they pass.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cuda/atomic>
#include <cuda/barrier>

namespace cg = cooperative_groups;

#define CHECK(condition) \
  if (!(condition)) __trap()
#define TEST(name)                                             \
  static __device__ void name##_body(unsigned* m, unsigned t); \
  extern "C" __global__ void name(unsigned* memory) {          \
    name##_body(memory + 32, blockIdx.x * 64 + threadIdx.x);   \
    atomicAdd(memory, 1);                                      \
  }                                                            \
  static __device__ void name##_body(unsigned* m, unsigned t)

TEST(lock_in_every_lane) {
  cuda::atomic_ref<unsigned, cuda::thread_scope_device> lock(m[0]);
  if (t % 8) return;
  while (lock.exchange(1, cuda::memory_order_acquire)) {
  }
  CHECK(m[32]++ == atomicAdd(m + 64, 1));
  lock.store(0, cuda::memory_order_release);
}

TEST(lanes_wait_for_higher_lanes) {
  __shared__ volatile unsigned turn;
  if (threadIdx.x == 0) turn = 63;
  __syncthreads();
  while (turn != threadIdx.x) {
  }
  turn = threadIdx.x - 1;
}

TEST(grid_and_tiles) {
  auto grid = cg::this_grid();
  auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  m[t] = t;
  grid.sync();
  CHECK(m[255 - t] == 255 - t);
  CHECK(cg::reduce(tile, t, cg::plus<unsigned>()) == 8 * (t & ~7) + 28);
  CHECK(cg::inclusive_scan(tile, 1) == t % 8 + 1);
  if (t % 3 == 0) {
    auto group = cg::coalesced_threads();
    CHECK(group.shfl(t, 0) + 3 * group.thread_rank() == t);
  }
}

TEST(collectives) {
  unsigned lane = t % 32;
  CHECK(__shfl_xor_sync(~0u, t, 5) == (t ^ 5));
  CHECK(__shfl_up_sync(~0u, t, 2, 8) == (t % 8 < 2 ? t : t - 2));
  CHECK(__shfl_down_sync(~0u, double(t), 3, 16) == (t % 16 > 12 ? t : t + 3));
  CHECK(__ballot_sync(~0u, t & 1) == 0xaaaaaaaa && __any_sync(~0u, lane == 7));
  CHECK(!__all_sync(~0u, lane) && __match_any_sync(~0u, t / 4) == 15u << (lane & ~3));
  CHECK(__reduce_max_sync(~0u, int(lane) - 40) == -9);
  CHECK(__syncthreads_count(t % 4 == 0) == 16 && __syncthreads_or(threadIdx.x == 63));
  CHECK(!__syncthreads_and(threadIdx.x));
  // The two halves meet at different instructions.
  if (lane < 16) {
    CHECK(__shfl_sync(~0u, t, 31) == 2 * (t | 31));
  } else {
    m[t] = __shfl_sync(~0u, 2 * t, 0);
    CHECK(m[t] == (t & ~31));
  }
}

TEST(named_barriers) {
  __shared__ unsigned box[32];
  for (unsigned round = 0; round < 3; round++) {
    if (threadIdx.x < 32) {
      box[t % 32] = round + t;
      asm volatile("bar.arrive 1, 64; bar.sync 2, 64;" ::: "memory");
    } else {
      asm volatile("bar.sync 1, 64;" ::: "memory");
      CHECK(box[t % 32] == round + t - 32);
      asm volatile("bar.arrive 2, 64;" ::: "memory");
    }
  }
}

#pragma nv_diag_suppress static_var_with_dynamic_init
TEST(copies_and_split_barriers) {
  __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
  __shared__ alignas(16) unsigned tile[64];
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&barrier, 64);
  m[t] = t;
  block.sync();
  cg::memcpy_async(block, tile, m + (t & ~63), sizeof tile);
  cg::wait(block);
  for (unsigned round = 0; round < 3; round++) {
    CHECK(tile[63 - threadIdx.x] == (t ^ 63) + round);
    barrier.wait(barrier.arrive());
    tile[threadIdx.x]++;
    barrier.arrive_and_wait();
  }
}

TEST(atomics) {
  auto wide = reinterpret_cast<unsigned long long*>(m + 32);
  atomicAdd(reinterpret_cast<float*>(m), 0.5f);
  atomicAdd(reinterpret_cast<double*>(m + 2), 0.25);
  atomicMin(reinterpret_cast<int*>(m + 4), -int(t));
  atomicMax(m + 5, t), atomicInc(m + 6, 9), atomicDec(m + 7, 9), atomicXor(m + 8, t + 1);
  atomicOr_system(m + 9, 1 << t % 32), atomicAdd(wide, 1ull << 31);
  atomicAdd(reinterpret_cast<__half*>(m + 10) + t % 2, __float2half(1));
  cuda::atomic_ref<unsigned, cuda::thread_scope_system> count(m[64]);
  if (t % 16 == 0)
    for (unsigned old = count.load(); !count.compare_exchange_weak(old, old + 3);) {
    }
  cg::this_grid().sync();
  CHECK(__uint_as_float(m[0]) == 128 && reinterpret_cast<double*>(m)[1] == 64);
  CHECK(int(m[4]) == -255 && m[5] == 255 && m[6] == 6 && m[7] == 4 && m[8] == 256);
  CHECK(m[9] == ~0u && *wide == 1ull << 39 && m[10] == 0x58005800 && m[64] == 48);
}

TEST(bytes_and_vectors) {
  auto bytes = reinterpret_cast<signed char*>(m);
  // The four bytes of a word come from four blocks.
  bytes[4 * threadIdx.x + blockIdx.x] = -int(blockIdx.x) - 1;
  reinterpret_cast<uint4*>(m + 64)[t] = make_uint4(t, t + 1, t + 2, t + 3);
  cg::this_grid().sync();
  CHECK(m[threadIdx.x] == 0xfcfdfeff && bytes[t] == -int(t % 4) - 1);
  ulonglong2 pair = reinterpret_cast<ulonglong2*>(m + 64)[255 - t];
  CHECK(unsigned(pair.x) == 255 - t && pair.y >> 32 == 258 - t);
}

struct Shape {
  __device__ virtual unsigned area(unsigned side) const = 0;
};
struct Square : Shape {
  __device__ unsigned area(unsigned side) const override { return side * side; }
};
struct Strip : Shape {
  __device__ unsigned area(unsigned side) const override { return side; }
};
struct Triple {
  char tag;
  double real;
  short small[3];
};
__device__ __noinline__ unsigned fibonacci(unsigned n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
__device__ __noinline__ Triple turn(Triple in, unsigned* anywhere) {
  *anywhere += in.small[in.tag];
  return {char(-in.tag), in.real * 2, {in.small[2], in.small[0], in.small[1]}};
}
__device__ __noinline__ unsigned measure(const Shape& shape, unsigned side) {
  return shape.area(side);
}
__constant__ unsigned FIBONACCI[8] = {0, 1, 1, 2, 3, 5, 8, 13};
__device__ int primes[4] = {2, 3, 5, -7};
__device__ int* last_prime = primes + 3;

TEST(calls_and_spaces) {
  __shared__ unsigned shared[64];
  unsigned local[4] = {};
  shared[threadIdx.x] = 0;
  CHECK(fibonacci(t % 8) == FIBONACCI[t % 8] && *last_prime == -7);
  unsigned* place = t % 3 == 0 ? m + t : t % 3 == 1 ? shared + threadIdx.x : local + t % 4;
  Triple out = turn({char(t % 3), t + 0.5, {-1, -2, -3}}, place);
  CHECK(*place == -(t % 3) - 1 && out.real == 2 * t + 1 && out.small[0] == -3);
  CHECK(__isShared(place) == (t % 3 == 1) && __isGlobal(place) == (t % 3 == 0));
  Square square;
  Strip strip;
  CHECK(measure(t % 2 ? static_cast<Shape&>(square) : strip, t) == (t % 2 ? t * t : t));
}

TEST(mathematics) {
  float x = 0.37f * t + 0.1f;
  double y = 1e3 * x;
  CHECK(fabsf(sinf(x) * sinf(x) + cosf(x) * cosf(x) - 1) < 1e-6f);
  CHECK(fabsf(logf(expf(x / 8)) - x / 8) < 1e-5f && fabsf(powf(x, 2) / (x * x) - 1) < 1e-6f);
  CHECK(fabs(exp(log(y)) / y - 1) < 1e-14 && fabs(rsqrt(y) * sqrt(y) - 1) < 1e-15);
  CHECK(fabsf(__expf(__logf(x)) / x - 1) < 1e-5f && roundf(t + 0.5f) == t + 1);
  CHECK(__fadd_rd(x, 1e-30f) == x && __fadd_ru(x, 1e-30f) == nextafterf(x, 1e9f));
  CHECK(__ddiv_ru(1, 3 * (1 << t % 8)) == nextafter(__ddiv_rd(1, 3 * (1 << t % 8)), 1.0));
  CHECK(__float2int_rn(t + 0.5f) == (t + 1 & ~1) && __saturatef(x - 50) <= 1);
  __half2 pair = __hfma2(__floats2half2_rn(t, 2), __float2half2_rn(2), __float2half2_rn(1));
  CHECK(__low2float(pair) == 2 * t + 1 && __high2float(pair) == 5);
  CHECK(__bfloat162float(__float2bfloat16(t + 256)) == (t % 4 == 3 ? t + 257 : t + 256 & ~1));
  CHECK(__brev(__brev(t)) == t && __clz(t + 256) == 23 && __ffs(t << 4 | 4096) > 4);
  CHECK(__byte_perm(t, 0x11223344, 0x7054) == (0x11003344 | t << 16));
  CHECK(__funnelshift_l(~0u, t, 4) == 16 * t + 15 && __umul64hi(1ull << 63, 2 * t) == t);
  CHECK(__dp4a(int(t % 100 | 0xff00), 0x0302, 7) == int(t % 100 * 2 + 4));
  unsigned __int128 big = (unsigned __int128)(~0ull - t) * (t + 2) + (t + 1) * (t + 2);
  CHECK((unsigned long long)(big >> 64) == t + 2 && (unsigned long long)big == 0);
}
