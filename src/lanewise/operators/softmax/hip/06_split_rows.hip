// Cut long rows into parts.
// Before: a long row has one block, so a few such rows leave most of the chip idle.
// Now:    many blocks sum up a part each, and a second launch merges their summaries and scales.
// Watch:  blocks enough for every multiprocessor. Short rows are left to the rung below.

#include "../softmax.h"
#include "row_splits.h"

template <class T, int RANK, int THREADS, int... SHARE>
__global__ void __launch_bounds__(THREADS)
    summarize(const T* x, T* out, typename Softmax<T>::Summary* summaries, Rows<RANK> rows,
              int parts) {
  summarize_part<Softmax<T>, Share<Softmax<T>, T, SHARE...>>(x, out, summaries, rows, parts);
}

template <class T, int RANK, int THREADS, int... SHARE>
__global__ void __launch_bounds__(THREADS)
    finish(const T* x, const T* weight, T* out, const typename Softmax<T>::Summary* summaries,
           Rows<RANK> rows, int parts) {
  finish_part<Softmax<T>, Share<Softmax<T>, T, SHARE...>>(x, weight, out, summaries, rows, parts);
}
