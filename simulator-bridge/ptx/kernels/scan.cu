// An inclusive prefix sum in one pass, by decoupled look-back. A block publishes its tile's sum,
// and its first warp adds up earlier tiles, 32 at a time, until it meets one whose prefix is known.
#include "device.cuh"

constexpr u32 THREADS = 256, ITEMS = 4;

enum : u32 { HAS_SUM = 1, HAS_PREFIX = 2 };

struct Tile {
  u32 status, sum, prefix, padding[SPACING - 3];
};

INLINE u32 look_back(Tile* tiles, u32 tile) {
  u32 lane = threadIdx.x, before = 0;
  for (int nearest = int(tile) - 1;; nearest -= 32) {
    u32 status = HAS_PREFIX, value = 0;
    if (nearest >= int(lane)) {
      Tile* other = tiles + (nearest - lane);
      do LOAD("acquire.sys", status, &other->status);
      while (status == 0);
      value = status == HAS_PREFIX ? other->prefix : other->sum;
    }
    u32 known = warp_ballot(status == HAS_PREFIX);
    bool is_needed = (known & ((1u << lane) - 1)) == 0;
    before += shuffle(warp_prefix(is_needed ? value : 0), 31);
    if (known) return before;
  }
}

KERNEL scan(const u32* in, u32* out, Tile* tiles, u32* tickets, u32 count) {
  __shared__ u32 tile, before, warp_sums[THREADS / 32];
  // Tiles go out in the order in which blocks start, so none waits for a block that has no CU.
  if (threadIdx.x == 0) ATOMIC("relaxed.sys.add.u32", tile, tickets, 1);
  __syncthreads();

  u32 warp = threadIdx.x / 32, lane = threadIdx.x % 32, items[ITEMS], sum = 0;
  u32 first = (tile * THREADS + 32 * warp) * ITEMS + lane;
  for (u32 i = 0; i < ITEMS; i++) items[i] = first + 32 * i < count ? in[first + 32 * i] : 0;
  for (u32 i = 0; i < ITEMS; i++) {
    items[i] = sum + warp_prefix(items[i]);
    sum = shuffle(items[i], 31);
  }
  if (lane == 0) warp_sums[warp] = sum;
  __syncthreads();

  if (warp == 0) {
    u32 total = shuffle(warp_prefix(lane < THREADS / 32 ? warp_sums[lane] : 0), 31);
    if (lane == 0) {
      tiles[tile].sum = total;
      STORE("release.sys", &tiles[tile].status, u32(HAS_SUM));
    }
    u32 earlier = look_back(tiles, tile);
    if (lane == 0) {
      before = earlier;
      tiles[tile].prefix = earlier + total;
      STORE("release.sys", &tiles[tile].status, u32(HAS_PREFIX));
    }
  }
  __syncthreads();

  u32 offset = before;
  for (u32 other = 0; other < warp; other++) offset += warp_sums[other];
  for (u32 i = 0; i < ITEMS; i++)
    if (first + 32 * i < count) out[first + 32 * i] = offset + items[i];
}
