// A five-point stencil in one launch. Each block has a strip of rows, and before each step it waits
// only for the strips above and below.
//
// A step adds the field's Laplacian and 1. The field starts linear, so every cell rises by exactly
// 1, and a stale neighbour leaves an error that spreads.
#include "device.cuh"

KERNEL halo(u32* even, u32* odd, u32* done, u32 width, u32 rows, u32 steps, u32 first, u32 strips) {
  u32 strip = first + blockIdx.x;
  for (u32 step = 0; step < steps; step++) {
    const u32* from = step % 2 ? odd : even;
    u32* to = step % 2 ? even : odd;
    u32 neighbour = threadIdx.x == 0 ? strip - 1 : strip + 1;
    if (threadIdx.x < 2 && neighbour < strips)
      AWAIT("acquire.sys", done + SPACING * neighbour, step);
    __syncthreads();
    for (u32 y = strip * rows; y < (strip + 1) * rows; y++) {
      size_t down = y == 0 || y == strips * rows - 1 ? 0 : width;
      for (u32 x = threadIdx.x; x < width; x += blockDim.x) {
        size_t at = size_t(y) * width + x, across = x == 0 || x == width - 1 ? 0 : 1;
        u32 around = from[at - down] + from[at + down] + from[at - across] + from[at + across];
        to[at] = around - 3 * from[at] + 1;
      }
    }
    __syncthreads();
    if (threadIdx.x == 0) STORE("release.sys", done + SPACING * strip, step + 1);
  }
}
