// The pull of all bodies on each, along x. A block takes the others through shared memory.
constexpr int THREADS = 128;

extern "C" __global__ void pull(const float4* bodies, float* pulls, int n) {
  __shared__ float4 tile[THREADS];
  int i = blockIdx.x * THREADS + threadIdx.x;
  float4 own = bodies[i];
  float sum = 0;
  for (int start = 0; start < n; start += THREADS) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
    for (int j = 0; j < THREADS; j++) {
      float x = tile[j].x - own.x, y = tile[j].y - own.y, z = tile[j].z - own.z;
      float inverse = rsqrtf(x * x + y * y + z * z + 1);
      sum += x * tile[j].w * inverse * inverse * inverse;
    }
    __syncthreads();
  }
  pulls[i] = sum;
}
