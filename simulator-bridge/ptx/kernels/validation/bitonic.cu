// Each block sorts its own keys in shared memory, by a bitonic network.
constexpr unsigned KEYS = 512;

extern "C" __global__ void sort(unsigned* keys) {
  __shared__ unsigned tile[KEYS];
  unsigned own = threadIdx.x;
  tile[own] = keys[blockIdx.x * KEYS + own];
  __syncthreads();
  for (unsigned run = 2; run <= blockDim.x; run *= 2) {
    for (unsigned gap = run / 2; gap > 0; gap /= 2) {
      unsigned other = own ^ gap;
      if (other > own) {
        unsigned a = tile[own], b = tile[other];
        if ((a > b) == ((own & run) == 0)) tile[own] = b, tile[other] = a;
      }
      __syncthreads();
    }
  }
  keys[blockIdx.x * KEYS + own] = tile[own];
}
