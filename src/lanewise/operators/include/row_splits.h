// A row cut into parts, a block each: one launch sums the parts up, and the next scales them.
#pragma once

#include "rows.h"

// Calls `visit` with each of this thread's shares. A row's parts take its stretches in turn.
template <class Share, class T, int RANK, class Visit>
__device__ inline void each_share(const T* x, const T* weight, T* out, const Rows<RANK>& rows,
                                  unsigned block, unsigned parts, Visit visit) {
  const Index members = (rows.columns + Share::PACKED - 1) / Share::PACKED;
  for (Index first = block % parts * blockDim.x; first < members; first += parts * blockDim.x)
    visit(Share(x, weight, out, rows, block / parts, first + threadIdx.x));
}

template <class Operator, class Share, class T, int RANK>
__device__ inline void summarize_part(const T* x, T* out, typename Operator::Summary* summaries,
                                      const Rows<RANK>& rows, unsigned parts) {
  auto own = Operator::nothing();
  const T* no_weight = nullptr;
  each_share<Share>(x, no_weight, out, rows, blockIdx.x, parts, [&](const Share& share) {
    own = Operator::merge(own, Operator::summarize(share));
  });
  own = across_team<Operator, 32>(own);
  if (threadIdx.x == 0) summaries[blockIdx.x] = own;
}

template <class Operator, class Share, class T, int RANK>
__device__ inline void finish_part(const T* x, const T* weight, T* out,
                                   const typename Operator::Summary* summaries,
                                   const Rows<RANK>& rows, unsigned parts) {
  const unsigned block = gridDim.x - 1 - blockIdx.x;  // what was read last is still in the cache
  const auto whole = gather<Operator, 1024>(summaries + (block - block % parts), parts);
  each_share<Share>(x, weight, out, rows, block, parts,
                    [&](Share share) { share.finish(whole, rows); });
}
