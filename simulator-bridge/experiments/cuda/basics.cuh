// The latencies and bandwidths from which a system file is calibrated.
#pragma once

#include "access.cuh"
#include "run.cuh"
#include "timer.cuh"

__device__ inline uint32_t thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void empty_kernel() {}

inline Time empty(Run& run) {
  const uint32_t blocks = run.number("size", 16 << 10), threads = run.number("threads", 256);
  return {microseconds([=] { empty_kernel<<<blocks, threads>>>(); })};
}

constexpr uint32_t LINE_WORDS = 32;

__global__ void link_chain(uint32_t* chain, uint32_t hops) {
  const uint64_t hop = thread_number();
  if (hop >= hops) return;
  *reinterpret_cast<uint32_t**>(chain + hop * LINE_WORDS) = chain + (hop + 1) % hops * LINE_WORDS;
}

__global__ void chase_kernel(uint32_t* at, uint32_t hops, uint32_t laps, unsigned long long* time) {
  long long start = 0;
  for (uint32_t lap = 0; lap < laps; ++lap) {
    start = clock64();
    for (uint32_t hop = 0; hop < hops; ++hop) {
      asm volatile("ld.global.u64 %0, [%0];" : "+l"(at));
    }
  }
  *time = clock64() - start + (at == nullptr);
}

template <Place place>
Time chase(Run& run) {
  const uint32_t hops = blocks_for(run.number("size", 4 << 20), 4 * LINE_WORDS);
  const uint32_t laps = run.number("laps", 2);
  Buffer chain(uint64_t{hops} * LINE_WORDS, place);
  link_chain<<<blocks_for(hops, 256), 256>>>(chain.words, hops);
  const double lap = cycles(hops > 1 << 18 ? 1 : 9, [&](unsigned long long* time) {
    chase_kernel<<<1, 1>>>(chain.words, hops, laps, time);
  });
  return {lap / hops, hops, laps > 1 ? "laps=" + std::to_string(laps - 1) : ""};
}

template <Place from, Place to>
Time copy(Run& run) {
  const uint64_t bytes = run.number("size", 16 << 20);
  Buffer source(blocks_for(bytes, 4), from), target(blocks_for(bytes, 4), to);
  return {microseconds(
      [&] { check(cudaMemcpyAsync(target.words, source.words, bytes, cudaMemcpyDefault)); })};
}

__global__ void stream_kernel(uint32_t* data, uint32_t size, uint32_t mask) {
  uint32_t sum = 0;
#pragma unroll 1
  for (uint32_t i = thread_number(); i < size; i += gridDim.x * blockDim.x) {
    sum += __ldcg(data + (i & mask));
  }
  if (sum != 0) data[0] = sum;
}

inline Time stream_over(Run& run, uint32_t size, uint32_t span, Place place) {
  if (span < size && (span & (span - 1)) != 0) throw std::runtime_error("`span` is a power of two");
  const uint64_t per_sm = 32 * run.number("occupancy", 32);
  const uint32_t threads = std::min(run.number("threads", 256), per_sm);
  const uint32_t blocks = blocks_for(per_sm * sm_count(), threads);
  const uint32_t mask = span < size ? span - 1 : UINT32_MAX;
  Buffer data(span, place);
  return {microseconds([&] { stream_kernel<<<blocks, threads>>>(data.words, size, mask); })};
}

template <Place place>
Time stream(Run& run) {
  const uint32_t size = run.number("size", place == Place::Gpu ? 16 << 20 : 4 << 20);
  return stream_over(run, size, size, place);
}

inline Time l2_stream(Run& run) {
  const uint32_t size = run.number("size", 64 << 20);
  return stream_over(run, size, run.number("span", 1 << 20), Place::Gpu);
}

__global__ void copy16_kernel(const uint4* a, uint4* b, uint32_t size) {
  const uint32_t i = thread_number();
  if (i < size) b[i] = a[i];
}

inline Time copy16(Run& run) {
  const uint32_t size = run.number("size", 64 << 20, 16) / 16, threads = run.number("threads", 256);
  Buffer a(4 * size), b(4 * size);
  return {microseconds([&] {
    copy16_kernel<<<blocks_for(size, threads), threads>>>(reinterpret_cast<uint4*>(a.words),
                                                          reinterpret_cast<uint4*>(b.words), size);
  })};
}

enum Traffic { Loads, StrongLoads, Stores, Atomics, Reductions };

// How the lanes of a `throughput` instruction are spread.
struct Spread {
  uint32_t lanes, group_lanes, stride, places, place_words;
};

template <Traffic traffic>
__global__ void throughput_kernel(uint32_t* data, uint32_t size, Spread spread) {
  const uint32_t lane = threadIdx.x % 32;
  if (lane >= spread.lanes) return;
  const uint32_t group = thread_number() - lane + lane / spread.group_lanes;
  uint32_t* const first = data + lane % spread.group_lanes * spread.stride;
  uint32_t sum = 0;
#pragma unroll 1
  for (uint32_t step = 0; step < size; step += 4) {
    uint32_t values[4] = {};
#pragma unroll
    for (uint32_t next = 0; next < 4; ++next) {
      uint32_t* const at = first + scramble(group, step + next, spread.places) * spread.place_words;
      if constexpr (traffic == Loads) values[next] = load<Weak, Gpu>(at);
      if constexpr (traffic == StrongLoads) values[next] = load<Relaxed, Gpu>(at);
      if constexpr (traffic == Stores) store<Weak, Gpu>(at, step);
      if constexpr (traffic == Atomics) values[next] = add<Relaxed, Gpu>(at, lane + 1);
      if constexpr (traffic == Reductions) reduce<Relaxed, Gpu>(at, lane + 1);
    }
    sum += values[0] + values[1] + values[2] + values[3];
  }
  if (sum == UINT32_MAX) data[0] = sum;
}

inline Time throughput(Run& run) {
  const int traffic = run.choice("op", {"load", "strong-load", "store", "atomic", "reduction"});
  const uint32_t size = run.number("size", 64), blocks = run.number("blocks", sm_count());
  const uint32_t warps = run.number("occupancy", 32), span = run.number("span", 1 << 20);
  const uint32_t lanes = run.number("lanes", 32), groups = run.number("groups", 1);
  const uint32_t stride = run.number("stride", 1, 0), align = run.number("align", 128, 4);
  if (size % 4 != 0 || lanes > 32 || lanes % groups != 0 || align % 4 != 0 || span < align) {
    throw std::runtime_error("cohesim would refuse these settings; see what `sim` says of them");
  }
  const Spread spread = {lanes, lanes / groups, stride, span / align, align / 4};
  Buffer data(span / 4 + uint64_t{32} * stride);
  return {microseconds([&] {
    constant<Traffic, 5>(traffic, [&](auto kind) {
      throughput_kernel<decltype(kind)::value><<<blocks, 32 * warps>>>(data.words, size, spread);
    });
  })};
}
