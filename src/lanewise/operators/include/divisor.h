// A GPU has no instruction to divide integers, and before a kernel's first load nothing hides the
// long chain that stands in for one. So divisors.py makes it a multiplication.
#pragma once

#include "elements.h"

// Exact for dividends below 2^31.
struct Divisor {
  int value;
  unsigned factor, shift;

  __device__ int quotient(unsigned dividend) const { return 1ull * dividend * factor >> shift; }

  // Returns the quotient, and leaves the remainder.
  __device__ int take_from(int& dividend) const {
    const int times = quotient(dividend);
    dividend -= times * value;
    return times;
  }
};
