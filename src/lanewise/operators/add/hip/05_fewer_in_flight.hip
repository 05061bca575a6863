// Ask for no more than it takes to keep DRAM busy.
// Before: a multiprocessor has 128 KiB of loads in flight, which wander over many of DRAM's pages.
// Now:    two large blocks fill it, with 48 KiB in flight, and it is the output that streams.
// Watch:  under 1% gained on long arrays, and some lost on short ones, which take the rung before.

#include "packs.h"

constexpr int THREADS = 768;
constexpr int PACKS_PER_THREAD = 1;

template <class T>
__global__ void __launch_bounds__(THREADS) add(const T* a, const T* b, T* out, Index n) {
  const Index first = thread_in_grid() * Pack<T>::SIZE, packed = n - n % Pack<T>::SIZE;
  if (first < packed)
    store<true>(out + first, add_packs(unpack<T>(load(a + first)), unpack<T>(load(b + first))));

  const Index loose = packed + thread_in_grid();
  if (loose < n) out[loose] = narrow<T>(widen(a[loose]) + widen(b[loose]));
}
