// Lets the last block of several to end join their results, with no second launch.
#pragma once

#include "elements.h"

// True in the last of `blocks` to get here, which then sees what they all wrote. `arrivals` starts
// at zero and is left so.
__device__ inline bool arrives_last(int* arrivals, int blocks) {
  __shared__ bool is_last_lds;
  __threadfence();
  __syncthreads();  // the whole block has written before it is counted
  if (threadIdx.x == 0) {
    is_last_lds = atomicAdd(arrivals, 1) == blocks - 1;
    if (is_last_lds) atomicExch(arrivals, 0);
    __threadfence();
  }
  __syncthreads();
  return is_last_lds;
}
