// Sums and maxima across lanes, a block or a grid, for waves of any width, always in one order.
#pragma once

#include "elements.h"

// The value of the lane whose number differs by that bit. All lanes must call it together.
__device__ inline float exchange(float value, int distance) {
#ifdef __clang__
  return __shfl_xor(value, distance);
#else
  return __shfl_xor_sync(~0u, value, distance);  // which also gathers lanes that have drifted apart
#endif
}

// In groups of LANES neighbours, up to 32. Every lane gets its group's result.
template <int LANES> __device__ inline float lanes_sum(float value) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2) value += exchange(value, distance);
  return value;
}
template <int LANES> __device__ inline float lanes_max(float value) {
#pragma unroll
  for (int distance = LANES / 2; distance > 0; distance /= 2)
    value = fmaxf(value, exchange(value, distance));
  return value;
}

// Every lane gets the total.
__device__ inline float wave_sum(float value) {
#pragma unroll
  for (int distance = 32; distance > 0; distance /= 2)
    if (distance < warpSize) value += __shfl_xor(value, distance);
  return value;
}

// Thread 0 gets the total. Two calls need a barrier between them, since they share their LDS.
template <int THREADS> __device__ inline float block_sum(float value) {
  __shared__ float waves_lds[THREADS / 32];
  const int lane = threadIdx.x % warpSize, wave = threadIdx.x / warpSize;
  value = wave_sum(value);
  if (lane == 0) waves_lds[wave] = value;
  __syncthreads();  // wave 0 reads what every wave wrote
  if (wave == 0) value = wave_sum(lane < THREADS / warpSize ? waves_lds[lane] : 0.0f);
  return value;
}

// Relaxed atomics that go to the cache which all blocks share. Polling with a read-modify-write
// such as atomicExch is simpler, but costs an H200 over two microseconds.
#ifdef __clang__
__device__ inline unsigned peek(const unsigned* slot) {
  return __hip_atomic_load(slot, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
__device__ inline void post(unsigned* slot, unsigned bits) {
  __hip_atomic_store(slot, bits, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
#else
__device__ inline unsigned peek(const volatile unsigned* slot) { return *slot; }
__device__ inline void post(volatile unsigned* slot, unsigned bits) { *slot = bits; }
#endif

// Gathers each block's total, given by its thread 0, and stores their sum, all in one launch.
//
// A block posts its total in a slot of its own, where zero means "not yet". The value is its own
// flag, so no fence is needed. The last block empties the slots in a fixed order, which leaves
// them ready for the next launch. Only that block ever waits, so the rest can always run.
template <int THREADS, int MAX_BLOCKS, class T>
__device__ inline void grid_sum(float block_total, float* scratch, T* out) {
  const unsigned last_block = gridDim.x - 1;
  unsigned* slots = reinterpret_cast<unsigned*>(scratch);
  if (blockIdx.x != last_block) {
    constexpr unsigned MINUS_ZERO = 0x80000000;  // adds like zero, but is not "not yet"
    const unsigned bits = __float_as_uint(block_total);
    if (threadIdx.x == 0) post(&slots[blockIdx.x], bits ? bits : MINUS_ZERO);
    return;
  }

  // Most slots are full by now, so ask for all of them before waiting for any.
  constexpr int SLOTS_PER_THREAD = (MAX_BLOCKS + THREADS - 1) / THREADS;
  unsigned bits[SLOTS_PER_THREAD];
#pragma unroll
  for (int k = 0; k < SLOTS_PER_THREAD; ++k) {
    const unsigned slot = k * THREADS + threadIdx.x;
    bits[k] = slot < last_block ? peek(&slots[slot]) : 0;
  }
  float total = threadIdx.x == 0 ? block_total : 0.0f;
#pragma unroll
  for (int k = 0; k < SLOTS_PER_THREAD; ++k) {
    const unsigned slot = k * THREADS + threadIdx.x;
    if (slot >= last_block) continue;
    while (!bits[k]) bits[k] = peek(&slots[slot]);
    post(&slots[slot], 0);
    total += __uint_as_float(bits[k]);
  }
  __syncthreads();  // wave 0 may still be reading the LDS of the block's own sum
  total = block_sum<THREADS>(total);
  if (threadIdx.x == 0) *out = narrow<T>(total);
}

// Every thread gets the result, and the next call needs no barrier before it.
template <int THREADS, class Combine>
__device__ inline float across_block(float value, Combine combine) {
  __shared__ float groups_lds[THREADS / 32];
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2)
    value = combine(value, exchange(value, distance));
  __syncthreads();  // the last call's readers are done
  if (threadIdx.x % 32 == 0) groups_lds[threadIdx.x / 32] = value;
  __syncthreads();  // every thread reads what each group of 32 wrote
  value = groups_lds[0];
#pragma unroll
  for (int group = 1; group < THREADS / 32; ++group) value = combine(value, groups_lds[group]);
  return value;
}
template <int THREADS> __device__ inline float sum_across_block(float value) {
  return across_block<THREADS>(value, [](float a, float b) { return a + b; });
}
template <int THREADS> __device__ inline float max_across_block(float value) {
  return across_block<THREADS>(value, [](float a, float b) { return fmaxf(a, b); });
}
