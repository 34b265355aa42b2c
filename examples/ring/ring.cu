// Blocks pass a token round a ring, and each adds 1 to a counter while it holds the token.
#include <cuda/atomic>

using Flag = cuda::atomic<unsigned, cuda::thread_scope_system>;

__global__ void ring(Flag* flags, unsigned* counter, unsigned laps) {
  unsigned self = blockIdx.x, next = (self + 1) % gridDim.x;
  for (unsigned lap = 0; lap < laps; lap++) {
    while (flags[32 * self].load(cuda::memory_order_acquire) < lap + (self > 0)) continue;
    *counter += 1;
    flags[32 * next].store(lap + 1, cuda::memory_order_release);
  }
}
