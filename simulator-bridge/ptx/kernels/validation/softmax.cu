// The softmax of each row, by one warp, which combines its lanes' values with shuffles.
extern "C" __global__ void softmax(const float* in, float* out, int width) {
  int start = (blockIdx.x * blockDim.y + threadIdx.y) * width;
  float most = -INFINITY, sum = 0;
  for (int x = threadIdx.x; x < width; x += 32) most = fmaxf(most, in[start + x]);
  for (int gap = 16; gap > 0; gap /= 2) most = fmaxf(most, __shfl_xor_sync(~0u, most, gap));
  for (int x = threadIdx.x; x < width; x += 32) sum += expf(in[start + x] - most);
  for (int gap = 16; gap > 0; gap /= 2) sum += __shfl_xor_sync(~0u, sum, gap);
  for (int x = threadIdx.x; x < width; x += 32) out[start + x] = expf(in[start + x] - most) / sum;
}
