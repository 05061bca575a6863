// Lets a kernel start while the one before it still runs, if `Chip.starting_early` launched it.
// That saves the gap between two launches. Elsewhere than on a real Hopper, these do nothing.
#pragma once

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && !defined(__clang__)
// The next kernel may take its seats once every block of this one has said so, or has ended.
__device__ inline void admit_next_kernel() { asm volatile("griddepcontrol.launch_dependents;"); }

// Must come before any access to memory that an earlier kernel writes, and before any store.
__device__ inline void await_earlier_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
__device__ inline void admit_next_kernel() {}
__device__ inline void await_earlier_kernel() {}
#endif
