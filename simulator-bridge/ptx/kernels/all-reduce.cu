// A ring all-reduce: a reduce-scatter and then an all-gather, over independent channels.
//
// Each rank writes a slice into one of two slots of the next rank's inbox and raises `filled`. The
// receiver raises the sender's `drained` once the slot may be used again.
#include "device.cuh"

KERNEL all_reduce(float* data, float* inboxes, u32* flags, u32 slice, u32 first_rank, u32 ranks) {
  u32 channel = blockIdx.x, channels = gridDim.x, rank = first_rank + blockIdx.y;
  u32 self = rank * channels + channel;
  u32 next = (rank + 1) % ranks * channels + channel;
  u32 previous = (rank + ranks - 1) % ranks * channels + channel;
  float* own = data + size_t(self) * ranks * slice;
  u32 *filled = flags, *drained = flags + SPACING;

  for (u32 step = 0; step < 2 * (ranks - 1); step++) {
    const float* sent = own + size_t((rank + 2 * ranks - step) % ranks) * slice;
    float* outbox = inboxes + size_t(2 * next + step % 2) * slice;
    if (threadIdx.x == 0 && step >= 2) AWAIT("acquire.sys", drained + 2 * SPACING * self, step - 1);
    __syncthreads();
    for (u32 i = threadIdx.x; i < slice; i += blockDim.x) outbox[i] = sent[i];
    __syncthreads();
    if (threadIdx.x == 0) {
      STORE("release.sys", filled + 2 * SPACING * next, step + 1);
      AWAIT("acquire.sys", filled + 2 * SPACING * self, step + 1);
    }
    __syncthreads();

    float* received = own + size_t((rank + 2 * ranks - step - 1) % ranks) * slice;
    const float* inbox = inboxes + size_t(2 * self + step % 2) * slice;
    for (u32 i = threadIdx.x; i < slice; i += blockDim.x)
      received[i] = step < ranks - 1 ? received[i] + inbox[i] : inbox[i];
    __syncthreads();
    if (threadIdx.x == 0) STORE("release.sys", drained + 2 * SPACING * previous, step + 1);
  }
}
