// Lesson 9's sum: a tree in each block, then one atomic add. The "tune:" comment declares a knob.
#include <hip/hip_runtime.h>

#define THREADS 64  // tune: 64, 512, 768

__global__ void sum(const float* x, float* out, int n) {
  __shared__ float tree[THREADS];
  int i = blockIdx.x * THREADS + threadIdx.x;
  tree[threadIdx.x] = i < n ? x[i] : 0;
  for (int half = THREADS / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) tree[threadIdx.x] += tree[threadIdx.x + half];
  }
  if (threadIdx.x == 0) atomicAdd(out, tree[0]);
}

extern "C" void solve(const float* x, float* out, int n) {
  if (hipMemset(out, 0, sizeof(float)) != hipSuccess) return;
  sum<<<(n + THREADS - 1) / THREADS, THREADS>>>(x, out, n);
}
