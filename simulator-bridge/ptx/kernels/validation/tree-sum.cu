// A sum. Each block halves its elements in shared memory, and adds what is left to the total.
constexpr int THREADS = 256;

extern "C" __global__ void sum(const unsigned* in, unsigned* total, int n) {
  __shared__ unsigned partial[THREADS];
  int own = threadIdx.x, i = blockIdx.x * blockDim.x + own;
  partial[own] = i < n ? in[i] : 0;
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (own < half) partial[own] += partial[own + half];
    __syncthreads();
  }
  if (own == 0) atomicAdd(total, partial[0]);
}
