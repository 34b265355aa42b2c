// A graph search from vertex 0. Each warp has a stack of vertices behind a lock, and one that runs
// dry takes half of another's. Every vertex must be expanded exactly once.
#include "device.cuh"

constexpr u32 DEGREE = 4;

struct Stack {
  u32 lock, height, padding[SPACING - 2];
};

// Takes a stack's lock, and gives its height to every lane.
INLINE u32 lock(Stack* stack) {
  u32 height = 0;
  if (threadIdx.x == 0) {
    for (u32 was_held = 1; was_held;) ATOMIC("acquire.sys.exch.b32", was_held, &stack->lock, 1);
    LOAD("relaxed.sys", height, &stack->height);
  }
  sync_warp();
  return shuffle(height, 0);
}

INLINE void unlock(Stack* stack, u32 height) {
  sync_warp();
  if (threadIdx.x == 0) {
    STORE("relaxed.sys", &stack->height, height);
    STORE("release.sys", &stack->lock, 0);
  }
}

INLINE u32 peek(const u32* word) {
  u32 value = 0;
  if (threadIdx.x == 0) LOAD("relaxed.sys", value, word);
  return shuffle(value, 0);
}

KERNEL search(const u32* edges, u32* claimed, u32* visits, Stack* stacks, u32* entries,
              u32* expanded, u32 vertices) {
  u32 self = blockIdx.x, lane = threadIdx.x, victim = self, vertex = 0, taken = self == 0;
  for (;;) {
    if (taken) {
      u32 found[DEGREE], count = 0, old;
      if (lane < taken) visits[vertex]++;
      for (u32 edge = 0; edge < DEGREE; edge++) {
        found[edge] = lane < taken ? edges[DEGREE * vertex + edge] : 0;
        old = 1;
        if (found[edge]) ATOMIC("relaxed.sys.exch.b32", old, claimed + found[edge], 1);
        if (old) found[edge] = 0;
        count += !old;
      }
      u32 end = warp_prefix(count), height = lock(stacks + self);
      u32* top = entries + size_t(self) * vertices + height + end - count;
      for (u32 edge = 0; edge < DEGREE; edge++)
        if (found[edge]) *top++ = found[edge];
      unlock(stacks + self, height + shuffle(end, 31));
      if (lane == 0) ATOMIC("relaxed.sys.add.u32", old, expanded, taken);
      victim = self;
      taken = 0;
    }
    if (peek(&stacks[victim].height)) {
      u32 height = lock(stacks + victim);
      taken = victim == self ? height : (height + 1) / 2;
      taken = taken < 32 ? taken : 32;
      if (lane < taken) vertex = entries[size_t(victim) * vertices + height - 1 - lane];
      unlock(stacks + victim, height - taken);
    } else if (peek(expanded) >= vertices) {
      return;
    }
    victim = (victim + 1) % gridDim.x;
  }
}
