// A chain of one kind of instruction, each of which needs the result of the last. One warp shows
// its latency, and many warps on one CU show its rate.

// The order is that of the launch file's choices.
enum Kind {
  Fma,
  Add,
  Shift,
  Multiply,
  Select,
  WideAdd,
  WideMultiply,
  Double,
  Special,
  Convert,
  Divide,
  Root,
  DoubleDivide,
  IntegerDivide,
  WideDivide,
  Shuffle,
  Vote,
  Shared,
  SharedVector,
  SharedBroadcast,
  SharedAtomic,
  SharedCount,
  SharedFloat,
  Barrier,
  Branch,
  Diverge,
  Load,
  WideLoad,
  Count,
  Independent,
  InverseRoot,
  Kinds
};

constexpr int UNROLLED = 16;

// `one` and `zero` are what they say, but the compiler does not know it.
template <int kind>
__device__ void chain(unsigned* data, uint4* shared, unsigned laps, unsigned one, unsigned zero) {
  unsigned lane = threadIdx.x % 32, x = zero * lane, y = lane + one;
  unsigned long long wide = y, other = one;
  float real = y, unit = one;
  float apart[UNROLLED / 4] = {real, real + 1, real + 2, real + 3};
  double precise = y;
  char* bytes = reinterpret_cast<char*>(shared);
  unsigned* word = reinterpret_cast<unsigned*>(shared) + lane;
#pragma unroll 1
  for (unsigned lap = 0; lap < laps; lap++) {
#pragma unroll
    for (int step = 0; step < (kind == Branch || kind == Diverge ? 1 : UNROLLED); step++) {
      if (kind == Fma || kind == Branch) real = fmaf(real, unit, unit);
      if (kind == Add) step % 2 ? x += y : y += x;
      if (kind == Add) asm volatile("" : "+r"(x), "+r"(y));
      if (kind == Shift) y = __funnelshift_l(y, y, y);
      if (kind == Multiply) y = y * y + one;
      if (kind == Select) real = real > step ? unit + step : real;
      if (kind == WideAdd) step % 2 ? wide += other : other += wide;
      if (kind == WideAdd) asm volatile("" : "+l"(wide), "+l"(other));
      if (kind == WideMultiply) wide *= wide;
      if (kind == Double) precise = fma(precise, precise, precise);
      if (kind == Special) asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(real));
      if (kind == Convert) real = __int_as_float(__float2int_rn(real));
      if (kind == Divide) real = 3 / real;
      if (kind == Root) real = sqrtf(real);
      if (kind == DoubleDivide) precise = 3 / precise;
      if (kind == IntegerDivide) y = (one << 30) / y;
      if (kind == WideDivide) wide = (other << 60) / wide;
      if (kind == Shuffle) y = __shfl_xor_sync(~0u, y, 1 + step);
      if (kind == Vote) y = __ballot_sync(~0u, y > lane);
      if (kind == Shared) x = *reinterpret_cast<unsigned*>(bytes + 4 * lane + x);
      if (kind == SharedVector || kind == SharedBroadcast) {
        uint4 four = *reinterpret_cast<uint4*>(bytes + (kind == SharedVector ? 16 * lane : 0) + x);
        x = (four.x | four.y) & (four.z | four.w);
      }
      if (kind == SharedAtomic) atomicAdd(word - lane + lane / 4 + zero, y);
      if (kind == SharedCount) atomicAdd(word - lane + lane / 4 + zero, 1);
      if (kind == SharedFloat) atomicAdd(reinterpret_cast<float*>(shared) + threadIdx.x, unit);
      if (kind == Barrier) __syncthreads();
      if (kind == Diverge) {
#pragma unroll 1
        for (unsigned turn = 0; turn < lane % 2 + one; turn++) real = fmaf(real, unit, unit);
      }
      if (kind == Load) x = data[32 + lane + x];
      if (kind == WideLoad) {
        uint4 four = reinterpret_cast<uint4*>(data)[8 + lane + x];
        x = (four.x | four.y) & (four.z | four.w);
      }
      if (kind == InverseRoot) real = rsqrtf(real);
      if (kind == Count) atomicAdd(data + 256, 1);
      if (kind == Independent) apart[step / 4] = fmaf(apart[step / 4], unit, unit);
    }
  }
  if (kind == Independent) real = apart[0] * apart[1] + apart[2] * apart[3];
  // The result is used, so the chain cannot be left out.
  if (x + y + wide + other + __float_as_uint(real) + __double2loint(precise) == ~0ull - zero) {
    data[0] = 1;
  }
}

template <int kind = 0>
__device__ void choose(int chosen, unsigned* data, uint4* shared, unsigned laps, unsigned one) {
  if constexpr (kind < Kinds) {
    if (chosen == kind) return chain<kind>(data, shared, laps, one, one - 1);
    choose<kind + 1>(chosen, data, shared, laps, one);
  }
}

extern "C" __global__ void instructions(int kind, unsigned* data, unsigned laps, unsigned one) {
  __shared__ uint4 shared[256];
  if (laps == 0) return;
  if (threadIdx.x < 32) shared[threadIdx.x] = {};
  __syncthreads();
  choose(kind, data, shared, laps, one);
}
