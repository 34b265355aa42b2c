// Euclid's algorithm, whose number of divisions differs from lane to lane.
extern "C" __global__ void gcd(const unsigned* left, const unsigned* right, unsigned* out, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  unsigned a = left[i], b = right[i];
  while (b != 0) {
    unsigned rest = a % b;
    a = b, b = rest;
  }
  out[i] = a;
}
