// One pass over a row. Each thread keeps a running maximum and a sum, and the block merges them.
#include <float.h>
#include <hip/hip_runtime.h>

#define THREADS 256  // tune: 64..1024
#define ITEMS 8  // tune: 1..16

__global__ void cross_entropy(const float* logits, const int* labels, float* loss, int classes) {
  __shared__ float peaks_lds[THREADS], sums_lds[THREADS];
  const float* row = logits + size_t(blockIdx.x) * classes;
  const int own = threadIdx.x;

  float peak = -FLT_MAX, sum = 0.0f;  // with minus infinity, an idle thread would make a NaN
  for (int first = own; first < classes; first += ITEMS * THREADS) {
    float values[ITEMS], risen = peak;
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) {
      const int c = first + item * THREADS;
      values[item] = c < classes ? row[c] : -INFINITY;
      risen = fmaxf(risen, values[item]);
    }
    sum *= expf(peak - risen), peak = risen;
#pragma unroll
    for (int item = 0; item < ITEMS; ++item) sum += expf(values[item] - peak);
  }

  for (int half = THREADS / 2; half > 0; half /= 2) {
    if (own >= half && own < 2 * half) peaks_lds[own] = peak, sums_lds[own] = sum;
    __syncthreads();  // the lower half takes over what the upper half had
    if (own < half) {
      const float theirs = peaks_lds[own + half], risen = fmaxf(peak, theirs);
      sum = sum * expf(peak - risen) + sums_lds[own + half] * expf(theirs - risen), peak = risen;
    }
  }
  if (own == 0) loss[blockIdx.x] = peak - row[labels[blockIdx.x]] + logf(sum);
}

extern "C" void solve(const float* logits, const int* labels, float* loss, int rows, int classes) {
  cross_entropy<<<rows, THREADS>>>(logits, labels, loss, classes);
}
