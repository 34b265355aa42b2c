// A filter over a signal in double precision, with its weights in constant memory.
constexpr int TAPS = 17;

__constant__ double weights[TAPS];

extern "C" __global__ void convolve(const double* __restrict__ in, double* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double sum = 0;
  for (int tap = 0; tap < TAPS; tap++) sum += weights[tap] * in[i + tap];
  out[i] = sum;
}
