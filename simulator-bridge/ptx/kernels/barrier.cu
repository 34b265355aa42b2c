// A barrier over all GPUs, in two levels: blocks meet on their GPU's counter, and the last to
// arrive meets the other GPUs. In each round a block reads what the block opposite wrote before it.
#include "device.cuh"

KERNEL barrier(u32* local, u32* global, u32* notes, u32* sums, u32 rounds, u32 gpu, u32 gpus) {
  u32 threads = gpus * gridDim.x * blockDim.x;
  u32 thread = (gpu * gridDim.x + blockIdx.x) * blockDim.x + threadIdx.x, sum = 0;
  u32 *arrived = local, *opened = local + SPACING;
  for (u32 round = 1; round <= rounds; round++) {
    u32* page = notes + round % 2 * threads;
    page[thread] = thread + round;
    __syncthreads();
    if (threadIdx.x == 0) {
      u32 before;
      ATOMIC("acq_rel.gpu.add.u32", before, arrived, 1);
      if (before + 1 == round * gridDim.x) {
        ATOMIC("release.sys.add.u32", before, global, 1);
        AWAIT("acquire.sys", global, round * gpus);
        STORE("release.gpu", opened, round);
      }
      AWAIT("acquire.gpu", opened, round);
    }
    __syncthreads();
    sum += page[threads - 1 - thread];
  }
  sums[thread] = sum;
}
