// Device memory, and the timing of launches from a cold L2.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <vector>

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorString(status));
}

inline uint32_t attribute(cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

inline uint32_t sm_count() { return attribute(cudaDevAttrMultiProcessorCount); }

inline uint32_t blocks_for(uint64_t items, uint64_t threads) {
  return (items + threads - 1) / threads;
}

enum class Place { Gpu, Host };

// Zeroed words in the GPU's memory, or pinned in the host's.
class Buffer {
 public:
  explicit Buffer(uint64_t count, Place place = Place::Gpu) : bytes(4 * count), place(place) {
    check(place == Place::Gpu ? cudaMalloc(&words, bytes) : cudaMallocHost(&words, bytes));
    clear();
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { place == Place::Gpu ? cudaFree(words) : cudaFreeHost(words); }

  void clear() { check(cudaMemset(words, 0, bytes)); }

  uint32_t read(uint64_t index) const {
    uint32_t word = 0;
    check(cudaMemcpy(&word, words + index, 4, cudaMemcpyDefault));
    return word;
  }

  uint32_t* words = nullptr;

 private:
  uint64_t bytes;
  Place place;
};

// Reading leaves the L2 full of clean lines that no benchmark uses.
__global__ void displace(uint32_t* words, uint32_t count) {
  uint32_t sum = 0;
  for (uint32_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
    sum += __ldcg(words + i);
  }
  if (sum != 0) words[0] = sum;
}

inline void cool_l2() {
  static const uint32_t count = 2 * attribute(cudaDevAttrL2CacheSize);
  static Buffer other(count);
  displace<<<8 * sm_count(), 256>>>(other.words, count);
}

inline double median(int samples, const std::function<double()>& sample) {
  std::vector<double> values(samples);
  std::generate(values.begin(), values.end(), sample);
  std::sort(values.begin(), values.end());
  return values[samples / 2];
}

// The median microseconds between events on each side of `launch`, which include the launch's cost.
inline double microseconds(
    const std::function<void()>& launch, const std::function<void()>& reset = [] {}) {
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  const double time = median(9, [&] {
    reset();
    cool_l2();
    check(cudaEventRecord(start));
    launch();
    check(cudaEventRecord(stop));
    check(cudaGetLastError());
    check(cudaEventSynchronize(stop));
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start, stop));
    return 1e3 * milliseconds;
  });
  check(cudaEventDestroy(start));
  check(cudaEventDestroy(stop));
  return time;
}

// The median of the cycles that a kernel counts itself. It leaves the most of any warp in a word.
inline double cycles(int samples, const std::function<void(unsigned long long*)>& launch) {
  Buffer count(2);
  return median(samples, [&] {
    count.clear();
    cool_l2();
    launch(reinterpret_cast<unsigned long long*>(count.words));
    check(cudaGetLastError());
    return count.read(0) + 0x1p32 * count.read(1);
  });
}
