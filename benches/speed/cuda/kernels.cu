// The kernels of the benchmark. The PTX is from `nvcc -ptx -arch=sm_70`, with CUDA 12.9.

// A random walk: integer hashing, conversions, single-precision arithmetic and a branch.
extern "C" __global__ void walk(float* out, unsigned steps) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, state = thread + 1;
  float position = 0, speed = 0;
  for (unsigned step = 0; step < steps; step++) {
    state ^= state << 13, state ^= state >> 17, state ^= state << 5;
    speed = 0.9f * speed + int(state) * 0x1p-31f;
    position += speed;
    if (position * position > 100) position = 0, state *= 3;
  }
  out[thread] = position;
}

// A grid-stride sum with one load in flight for each warp, as in the `stream` generator.
extern "C" __global__ void sum(const float* in, float* out, unsigned count) {
  unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0;
#pragma unroll 1
  for (unsigned i = thread; i < count; i += gridDim.x * blockDim.x) sum += __ldcg(in + i);
  out[thread] = sum;
}
