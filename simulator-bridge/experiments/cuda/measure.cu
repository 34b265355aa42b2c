// Times cohesim's microbenchmarks on the first NVIDIA GPU, for `cohesim measurements`.
//
//     nvcc -O2 -std=c++17 -arch=native measure.cu -o measure
//     ./measure < runs.txt > times.csv

#include <cstdio>
#include <iostream>

#include "synchronisation.cuh"

struct Benchmark {
  const char* group;
  Time (*measure)(Run&);
};

const char* const BASICS = "latency and bandwidth";
const char* const PATTERNS = "access patterns";
const char* const SYNCHRONISATION = "synchronisation";

const std::map<std::string, Benchmark> BENCHMARKS = {
    {"empty", {BASICS, empty}},
    {"chase", {BASICS, chase<Place::Gpu>}},
    {"host-chase", {BASICS, chase<Place::Host>}},
    {"copy-to-gpu", {BASICS, copy<Place::Host, Place::Gpu>}},
    {"copy-to-host", {BASICS, copy<Place::Gpu, Place::Host>}},
    {"stream", {BASICS, stream<Place::Gpu>}},
    {"host-stream", {BASICS, stream<Place::Host>}},
    {"l2-stream", {BASICS, l2_stream}},
    {"copy16", {BASICS, copy16}},
    {"throughput", {BASICS, throughput}},
    {"strided", {PATTERNS, strided<Side::Load>}},
    {"strided-out", {PATTERNS, strided<Side::Store>}},
    {"add", {PATTERNS, vector_add}},
    {"fill", {PATTERNS, fill}},
    {"transpose", {PATTERNS, transpose<Side::Load>}},
    {"transpose-out", {PATTERNS, transpose<Side::Store>}},
    {"gather", {PATTERNS, indexed<Side::Load>}},
    {"scatter", {PATTERNS, indexed<Side::Store>}},
    {"step", {SYNCHRONISATION, step}},
    {"contend", {SYNCHRONISATION, contend}},
    {"histogram", {SYNCHRONISATION, histogram}},
    {"lock", {SYNCHRONISATION, lock<Sys>}},
    {"gpu-lock", {SYNCHRONISATION, lock<Gpu>}},
    {"ping-pong", {SYNCHRONISATION, ping_pong}},
    {"counter-barrier", {SYNCHRONISATION, barrier}},
};

void measure(const std::string& line, const char* peer) {
  Run run(line);
  const auto found = BENCHMARKS.find(run.workload);
  if (found == BENCHMARKS.end()) throw std::runtime_error("no benchmark has this name");
  const Time time = found->second.measure(run);
  run.finish();
  std::printf("\"%s\",%s,%s,", peer, found->second.group, line.c_str());
  if (time.steps == 0) {
    std::printf("%.2f,,,\n", time.value);
  } else {
    std::printf(",%.1f,%s,%s\n", time.value, std::to_string(time.steps).c_str(), time.less.c_str());
  }
  std::fflush(stdout);
}

int main() {
  int number = 0;
  try {
    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, 0));
    std::printf("peer,group,run,us,cycles,steps,less\n");
    for (std::string line; std::getline(std::cin, line);) {
      ++number;
      line.erase(std::min(line.size(), line.find_first_of("#\r")));
      line.erase(line.find_last_not_of(" \t") + 1);
      if (!line.empty()) measure(line, gpu.name);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "measure: line %d: %s\n", number, error.what());
    return 2;
  }
}
