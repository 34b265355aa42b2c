// Copies the elements that are not 0, in any order. Each takes its place from one counter.
extern "C" __global__ void compact(const unsigned* in, unsigned* out, unsigned* count, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && in[i] != 0) out[atomicAdd(count, 1)] = in[i];
}
