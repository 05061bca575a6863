// Each kernel is right when BUG is false. `// kind` marks the lines at which its bug may be told.
// All take (out, in): `out` is 4,096 zeros and `in` is 4,096 small numbers.
#include <hip/hip_runtime.h>

#define TWINS(name)                                                        \
  template <bool BUG> __device__ void name(int* out, const int* in);       \
  __global__ void name##_broken(int* out, const int* in) { name<true>(out, in); } \
  __global__ void name##_mended(int* out, const int* in) { name<false>(out, in); } \
  template <bool BUG> __device__ void name(int* out, const int* in)
#define T int(threadIdx.x)
#define I int(blockIdx.x * blockDim.x + threadIdx.x)

TWINS(tile_is_refilled_too_soon) {
  __shared__ int a[128], b[128];
  int sum = 0;
  for (int turn = 0; turn < 3; ++turn) {
    a[T] = in[turn * 128 + T];  // race
    b[T] = in[turn * 128 + T + 1];  // race
    __syncthreads();
    for (int k = 0; k < 128; ++k) sum += a[k] * b[127 - k];  // race
    if (!BUG) __syncthreads();
  }
  out[I] = sum;
}

TWINS(bins_are_cleared_late) {
  __shared__ int bins[8];
  if (T < 8) bins[T] = 0;
  if (!BUG) __syncthreads();
  atomicAdd(&bins[in[I] % 8], 1);  // race
  __syncthreads();
  if (T < 8) atomicAdd(&out[T], bins[T]);
}

TWINS(bins_are_read_early) {
  __shared__ int bins[8];
  if (T < 8) bins[T] = 0;
  __syncthreads();
  atomicAdd(&bins[in[I] % 8], 1);
  if (!BUG) __syncthreads();
  if (T >= 120) atomicAdd(&out[T], bins[T - 120]);  // race
}

TWINS(scan_in_place) {
  __shared__ int part[128];
  part[T] = in[I];
  for (int step = 1; step < 128; step *= 2) {
    __syncthreads();
    int before = T >= step ? part[T - step] : 0;
    if (!BUG) __syncthreads();
    part[T] += before;  // race
  }
  out[I] = part[T];
}

TWINS(stencil_in_place) {
  const int* from = BUG ? out : in;
  int left = T == 0 && blockIdx.x ? from[I - 1] : 0;
  __syncthreads();
  out[I] = left + 1;  // race
}

TWINS(one_wave_counts) {
  if (I >= 32) return;
  if (BUG) ++out[T % 4];  // race
  else atomicAdd(&out[T % 4], 1);
}

TWINS(lanes_write_one_place) {
  if (I < 32) out[BUG ? T / 2 : T] = T;  // race
}

TWINS(bytes_of_one_word) {
  if (I == 0) out[1000] = 7;
  ((char*)out)[BUG ? I % 510 : I] = I;  // race
}

TWINS(wide_over_narrow) {
  __shared__ int4 cells[32];
  ((short*)cells)[T] = ((short*)cells)[T + 128] = T;
  if (!BUG) __syncthreads();
  int4 cell = cells[T % 32];  // race
  out[I] = cell.x + cell.w;
}

TWINS(last_block_sums) {
  __shared__ bool is_last;
  if (T == 0) {
    out[8 + blockIdx.x] = in[I];
    if (!BUG) __threadfence();
    is_last = atomicAdd(&out[0], 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last && T < gridDim.x) atomicAdd(&out[1], out[8 + T]);  // race
  if (is_last && T == 0) out[0] = 0;
}

TWINS(fence_covers_only_its_block) {
  if (T) return;
  out[8 + blockIdx.x] = in[I];
#if defined(__NVPTX__)
  if (BUG) asm volatile("membar.cta;" ::: "memory");
  else asm volatile("membar.gl;" ::: "memory");
#else
  BUG ? __threadfence_block() : __threadfence();
#endif
  if (atomicAdd(out, 1) == gridDim.x - 1) out[1] = out[8] + out[9];  // race
}

TWINS(volatile_is_no_fence) {
  volatile int* partial = out + 8;
  if (T) return;
  partial[blockIdx.x] = in[I];
  if (!BUG) __threadfence();
  if (atomicInc((unsigned*)out, 99) == gridDim.x - 1) out[1] = partial[0] + partial[1];  // race
}

TWINS(last_block_is_guessed) {
  __shared__ bool is_last;
  out[512 + I] = in[I];
  __threadfence();
  __syncthreads();
  if (T == 0) {
    if (BUG) atomicAdd(&out[0], 1), is_last = blockIdx.x == gridDim.x - 1;
    else is_last = atomicAdd(&out[0], 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (is_last) out[1 + T] = out[512 + T] + out[640 + T];  // race
}

TWINS(lock_is_left_early) {
  if (T % warpSize) return;
  while (atomicCAS(&out[0], 0, 1)) {}
  __threadfence();
  if (!BUG) out[1] += 1;
  __threadfence();
  atomicExch(&out[0], 0);
  if (BUG) out[1] += 1;  // race
}

TWINS(flag_goes_up_first) {
  volatile int* flags = out;
  if (T) return;
  if (blockIdx.x + 1 < gridDim.x) while (!flags[blockIdx.x + 1]) {}
  if (BUG) __threadfence(), flags[blockIdx.x] = 1;
  out[16 + blockIdx.x] = out[17 + blockIdx.x] + 1;  // race
  if (!BUG) __threadfence(), flags[blockIdx.x] = 1;
}

TWINS(atomic_of_one_block) {
  if (BUG) atomicAdd_block(&out[0], 1);  // race
  else atomicAdd(&out[0], 1);
}

TWINS(maximum_by_swapping) {
  int seen = out[0], wanted = in[I];  // race
  if (BUG) out[0] = max(seen, wanted);  // race
  else for (int was = seen - 1; seen != was;) was = seen, seen = atomicCAS(out, was, max(was, wanted));
}

TWINS(read_before_an_atomic) {
  if (T) return;
  int seen = out[0];  // race
  if (seen < 100) BUG ? atomicExch(out, seen + 1) : atomicAdd(out, 1);
}

TWINS(copy_overlaps) {
  if (T == 0) memcpy(out + blockIdx.x * (BUG ? 90 : 100), in + blockIdx.x, 400 + in[0] * 0);  // race
}

TWINS(barrier_in_each_branch) {
  __shared__ int cell[128];
  cell[T] = T;
  if (!BUG) __syncthreads();
  if (T < 64) {
    if (BUG) __syncthreads();  // barrier-divergence
    out[I] = cell[T + 64];
  } else {
    if (BUG) __syncthreads();  // barrier-divergence
    out[I] = cell[T - 64];
  }
}

TWINS(barrier_in_a_ragged_loop) {
  int sum = 0;
  for (int at = T; (BUG ? at : at - T) < 192; at += 128) {
    sum += in[at];
    __syncthreads();  // barrier-divergence
  }
  out[I] = sum;
}

TWINS(barrier_inside_the_guard) {
  __shared__ int cell[128];
  if (!BUG || I < 500) {
    cell[T] = in[I];
    __syncthreads();  // barrier-divergence
    out[I] = cell[T ^ 1];
  }
}

TWINS(barrier_in_the_tree) {
  __shared__ int part[128];
  part[T] = in[I];
  __syncthreads();
  for (int step = 64; step; step /= 2) {
    if (T < step) {
      part[T] += part[T + step];
      if (BUG) __syncthreads();  // barrier-divergence
    }
    if (!BUG) __syncthreads();
  }
  if (T == 0) out[blockIdx.x] = part[0];
}

TWINS(tail_of_the_tile_is_unset) {
  __shared__ int part[128];
  if (!BUG || T < 100) part[T] = in[I];
  __syncthreads();
  for (int step = 64; step; step /= 2) {
    if (T < step) part[T] += part[T + step];  // uninitialized
    __syncthreads();
  }
  if (T == 0) out[blockIdx.x] = part[0];
}

TWINS(halo_is_only_copied) {
  __shared__ int row[129];
  row[T] = in[I];
  if (!BUG && T == 0) row[128] = 0;
  __syncthreads();
  out[I] = row[T + 1];  // uninitialized
}

TWINS(sum_is_never_started) {
  int sum;
  if (!BUG) sum = 0;
  for (int k = 0; k < 4; ++k) sum += in[I + k];  // uninitialized
  out[I] = sum;  // uninitialized
}

TWINS(local_array_is_half_set) {
  int window[4];
  for (int k = 0; k < (BUG ? 3 : 4); ++k) window[k] = in[I + k];
  int sum = 0;
  for (int k = 0; k < 4; ++k) sum += window[k];  // uninitialized
  out[I] = sum;
}

TWINS(local_counts_are_not_cleared) {
  int counts[4];
  for (int k = 0; k < 4 && !BUG; ++k) counts[k] = 0;
  ++counts[in[I] % 4];  // uninitialized
  if (counts[in[I] % 4] > 1) out[I] = 1;  // uninitialized
}

TWINS(field_is_never_started) {
  int2 pair;
  pair.x = 1;
  if (!BUG) pair.y = 0;
  pair.y += in[I];  // uninitialized
  ((int2*)out)[I] = pair;  // uninitialized
}

TWINS(index_is_unset) {
  __shared__ int offset;
  if (T == (BUG ? 128 : 0)) offset = 3;
  __syncthreads();
  out[I] = in[offset];  // uninitialized
}

struct Padded { char tag; int count; short kind; double weight; };
TWINS(padding_is_copied) {
  __shared__ Padded staged[128];
  staged[T].tag = 1, staged[T].count = T, staged[T].kind = 2;
  if (!BUG) staged[T].weight = 0.5;
  __syncthreads();
  Padded other = staged[127 - T];  // uninitialized
  if (blockIdx.x == 0) ((Padded*)out)[T] = other;
  out[1024 + I] = other.tag + other.weight;
}

TWINS(garbage_is_thrown_away) {
  __shared__ int waves[64];
  if (T < 4) waves[T] = in[I];
  __syncthreads();
  int most = waves[T % 32];  // uninitialized
  for (int step = BUG ? 4 : 2; step; step /= 2) {
    int other = __shfl_down(most, step);
    most = other > most ? other : most;
  }
  if (T == 0) out[blockIdx.x] = most;
}

TWINS(shuffle_after_the_tail_has_left) {
  if (BUG && I >= 500) return;
  int sum = I < 500 ? in[I] : 0;
  for (int step = warpSize / 2; step; step /= 2) sum += __shfl_down(sum, step);  // inactive-lane
  if (T % warpSize == 0) atomicAdd(out, sum);
}

TWINS(tail_is_unguarded) {
  if (!BUG && I >= 96) return;
  int a = in[4000 + I];  // out-of-bounds
  int b = in[4000 + I] * 2;
  out[4000 + I] = a + b;
}

TWINS(constant_index_past_a_local_array) {
  int window[3 - BUG];
  window[0] = in[I];
  window[2] = 1;  // out-of-bounds
  out[I] = window[0];
}

TWINS(column_runs_into_the_next_row) {
  __shared__ int tile[9][17 - BUG];
  int x = T % 16, y = T / 16;
  tile[y][x + 1] = T;  // out-of-bounds
  __syncthreads();
  out[I] = x < 15 ? tile[y][x + 1] : 0;
}

TWINS(member_runs_into_the_next) {
  __shared__ struct { int low[128 - 64 * BUG], high[128]; } both;
  both.low[T] = T;  // out-of-bounds
  if (T < 64) out[I] = both.low[T];
}

TWINS(padded_rows_as_vectors) {
  __shared__ __align__(16) float tile[128][BUG ? 5 : 8];
  for (int k = 0; k < 4; ++k) tile[T][k] = in[I + k];
  float4 row = *(float4*)&tile[T][0];  // misaligned
  out[I] = row.x + row.w;
}

TWINS(counter_is_cleared_by_the_byte) {
  __shared__ int count;
  for (int k = 0; k < (BUG ? 1 : 4) && T == 0; ++k) ((char*)&count)[k] = 0;
  __syncthreads();
  atomicAdd(&count, 1);  // uninitialized
}

// These are warned of, not refused.

__global__ void lock_step(int* out, const int* in) {
  __shared__ volatile int part[64];
  if (T >= 32) return;
  part[T] = in[I], part[T + 32] = 0;
  for (int step = 16; step; step /= 2) part[T] += part[T + step];
  out[I] = part[T];
}

__global__ void same_value(int* out, const int* in) {
  if (in[I] > 2) out[0] = 1;
}

__global__ void tail_returns(int* out, const int* in) {
  __shared__ int cell[128];
  if (I >= 450) return;
  cell[T] = in[I];
  __syncthreads();
  out[I] = cell[0];
}

__global__ void narrow_ballot(int* out, const int* in) {
  unsigned votes = __ballot(in[I] > 3);
  out[I] = __popc(votes);
}

// And these are right.

__global__ void both_halves(int* out, const int* in) {
  unsigned long long votes = __ballot(in[I] > 3);
  out[I] = __popc(unsigned(votes)) + __popc(votes >> 32);
}

__global__ void synced_wave(int* out, const int* in) {
  __shared__ int part[128];
  part[T] = in[I];
  __syncwarp();
  int other = part[T ^ 1];
  __syncwarp();
  part[T] = other;
  out[I] = part[T];
}

__global__ void volatile_unlock(int* out, const int* in) {
  if (T) return;
  while (atomicCAS(out, 0, 1)) {}
  out[1] += 1;
  __threadfence();
  *(volatile int*)out = 0;
}

__global__ void early_out(int* out, const int* in) {
  if (*(volatile int*)out) return;
  if (in[I] == 3) atomicExch(out, 1);
}

__global__ void whole_blocks_leave(int* out, const int* in) {
  if (blockIdx.x % 2) return;
  __syncthreads();
  out[I] = 1;
}

__global__ void tile_as_one_row(int* out, const int* in) {
  __shared__ int tile[8][16];
  tile[0][T] = in[I];
  __syncthreads();
  out[I] = (&tile[0][0])[127 - T];
}

__global__ void bit_fields(int* out, const int* in) {
  struct { unsigned low : 3, high : 5; } fields[2];
  fields[T % 2].low = in[I];
  out[I] = fields[T % 2].low;
}
