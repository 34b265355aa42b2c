// One step of a five-point stencil: a cell becomes the mean of its neighbours, plus 1.
extern "C" __global__ void jacobi(const float* in, float* out, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= n || y >= n) return;
  int at = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1) {
    out[at] = 0.25f * (in[at - 1] + in[at + 1] + in[at - n] + in[at + n]) + 1;
  } else {
    out[at] = in[at] + 1;
  }
}
