// Weights that a later kernel will read, and that this one's blocks ask L2 to fetch meanwhile.
#pragma once

#include "elements.h"

// `first` and `bytes` are multiples of 16. Only Hopper and later can do it with one instruction.
__device__ inline void fetch_ahead(const void* first, int bytes) {
#if !defined(__clang__) && __CUDA_ARCH__ >= 900
  const int share = (bytes / gridDim.x + 127) / 128 * 128, from = blockIdx.x * share;
  if (threadIdx.x == 0 && from < bytes)
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(
                     static_cast<const char*>(first) + from),
                 "r"(min(share, bytes - from)));
#endif
}
