// Shuffles, votes, matches and reductions among the lanes of a wave.
#pragma once

#include <lanewise/device/min_max.h>
#include <lanewise/device/primitives.h>
#include <lanewise/device/traits.h>

// Lanes that only receive often pass a variable that they never set.
#define __LANEWISE_MAYBE_UNSET __attribute__((maybe_undef))

namespace __lanewise {

// What the _sync functions return: CUDA's 32 bits where they can name every lane, else HIP's 64.
#if defined(__LANEWISE_CUDA__) && __LANEWISE_WAVE_SIZE__ == 32
using WarpMask = unsigned;
#else
using WarpMask = LaneMask;
#endif

// The lanes that take part, from a mask of either width. A 32-bit mask stands for both halves of a
// 64-lane wave, so that 0xffffffff is every lane on every chip.
struct Members {
  LaneMask lanes;
  template <class Mask, EnableIf<is_number<Mask>> = 0>
  __LANEWISE_DEVICE Members(Mask mask)
      : lanes((sizeof(Mask) > 4 ? LaneMask(mask) : unsigned(mask) * 0x100000001ull) & all_lanes) {}
};

__LANEWISE_DEVICE LaneMask lanes_below() { return (1ull << lane()) - 1; }

// Unrolled by templates: a loop would keep the value in memory in the unoptimised build.
template <unsigned Offset, class Value>
__LANEWISE_DEVICE void read_words(LaneMask members, Value& value, unsigned source_lane) {
  if constexpr (Offset < sizeof(Value)) {
    constexpr unsigned bytes = sizeof(Value) - Offset < 4 ? sizeof(Value) - Offset : 4;
    char* const part = reinterpret_cast<char*>(&value) + Offset;
    unsigned word = 0;
    __builtin_memcpy(&word, part, bytes);
    word = read_lane(members, word, source_lane);
    __builtin_memcpy(part, &word, bytes);
    read_words<Offset + 4>(members, value, source_lane);
  }
}

template <class Value>
__LANEWISE_DEVICE Value shuffle(LaneMask members, Value value, unsigned source_lane) {
  read_words<0>(members, value, source_lane);
  return value;
}

// Each of these gives the lane to read. A wave is cut into segments of `width` lanes, and a lane
// whose source lies outside its segment reads itself. NVIDIA sees five bits of the operand.
constexpr unsigned operand_bits = on_nvidia ? 31 : ~0u;

__LANEWISE_DEVICE unsigned lane_at(unsigned index, unsigned width) {
  return (lane() & ~(width - 1)) | (index & (width - 1));
}
__LANEWISE_DEVICE unsigned lane_before(unsigned delta, unsigned width) {
  const unsigned self = lane(), distance = delta & operand_bits;
  return self - (distance <= (self & (width - 1)) ? distance : 0);
}
__LANEWISE_DEVICE unsigned lane_after(unsigned delta, unsigned width) {
  const unsigned self = lane(), distance = delta & operand_bits;
  return self + (distance <= (~self & (width - 1)) ? distance : 0);
}
// An earlier segment may be read, but not a later one.
__LANEWISE_DEVICE unsigned lane_across(unsigned lane_mask, unsigned width) {
  const unsigned self = lane(), flipped = lane_mask & operand_bits;
  return self ^ ((self ^ flipped) <= (self | (width - 1)) ? flipped : 0);
}

template <class Value> __LANEWISE_DEVICE LaneMask match(LaneMask members, Value value) {
  const auto bits = bits_of(value);
  LaneMask equal = 0;
  for (LaneMask rest = ballot(members, true); rest; rest &= rest - 1)
    if (shuffle(members, bits, __builtin_ctzll(rest)) == bits) equal |= rest & -rest;
  return equal;
}

template <class Value, class Combine>
__LANEWISE_DEVICE Value reduce_lanes(LaneMask members, Value value, Combine combine) {
  LaneMask rest = ballot(members, true);
  Value total = shuffle(members, value, __builtin_ctzll(rest));
  while (rest &= rest - 1) total = combine(total, shuffle(members, value, __builtin_ctzll(rest)));
  return total;
}

}  // namespace __lanewise

__LANEWISE_DEVICE unsigned __lane_id() { return __lanewise::lane(); }
__LANEWISE_OVERRIDABLE __LANEWISE_DEVICE __lanewise::WarpMask __activemask() {
  return __lanewise::active_lanes();
}
__LANEWISE_OVERRIDABLE __LANEWISE_DEVICE __lanewise::WarpMask __lanemask_lt() {
  return __lanewise::lanes_below();
}
__LANEWISE_OVERRIDABLE __LANEWISE_DEVICE __lanewise::WarpMask __lanemask_eq() {
  return 1ull << __lane_id();
}
__LANEWISE_OVERRIDABLE __LANEWISE_DEVICE __lanewise::WarpMask __lanemask_gt() {
  return ~1ull << __lane_id() & __lanewise::all_lanes;
}

__LANEWISE_OVERRIDABLE __LANEWISE_DEVICE void __syncwarp() {
  __lanewise::sync_lanes(__lanewise::all_lanes);
}
__LANEWISE_DEVICE void __syncwarp(__lanewise::Members mask) { __lanewise::sync_lanes(mask.lanes); }

#define __LANEWISE_SHUFFLE(name, Operand, source_lane)                                      \
  template <class Value>                                                                    \
  __LANEWISE_DEVICE Value name##_sync(__lanewise::Members mask,                             \
                                      __LANEWISE_MAYBE_UNSET Value value, Operand operand,  \
                                      int width = __lanewise::wave_size) {                  \
    return __lanewise::shuffle(mask.lanes, value, __lanewise::source_lane(operand, width)); \
  }                                                                                         \
  template <class Value>                                                                    \
  __LANEWISE_DEVICE Value name(__LANEWISE_MAYBE_UNSET Value value, Operand operand,         \
                               int width = __lanewise::wave_size) {                         \
    return name##_sync(__lanewise::active_lanes(), value, operand, width);                  \
  }
__LANEWISE_SHUFFLE(__shfl, int, lane_at)
__LANEWISE_SHUFFLE(__shfl_up, unsigned, lane_before)
__LANEWISE_SHUFFLE(__shfl_down, unsigned, lane_after)
__LANEWISE_SHUFFLE(__shfl_xor, int, lane_across)

__LANEWISE_DEVICE __lanewise::WarpMask __ballot_sync(__lanewise::Members mask, int predicate) {
  return __lanewise::ballot(mask.lanes, predicate);
}
__LANEWISE_DEVICE int __any_sync(__lanewise::Members mask, int predicate) {
  return __ballot_sync(mask, predicate) != 0;
}
__LANEWISE_DEVICE int __all_sync(__lanewise::Members mask, int predicate) {
  return __ballot_sync(mask, !predicate) == 0;
}
__LANEWISE_DEVICE int __uni_sync(__lanewise::Members mask, int predicate) {
  return __all_sync(mask, predicate) | __all_sync(mask, !predicate);
}
__LANEWISE_DEVICE unsigned long long __ballot(int predicate) {
  return __ballot_sync(__activemask(), predicate);
}
__LANEWISE_DEVICE unsigned long long __ballot64(int predicate) { return __ballot(predicate); }
__LANEWISE_DEVICE int __any(int predicate) { return __any_sync(__activemask(), predicate); }
__LANEWISE_DEVICE int __all(int predicate) { return __all_sync(__activemask(), predicate); }

template <class Value>
__LANEWISE_DEVICE __lanewise::WarpMask __match_any_sync(__lanewise::Members mask, Value value) {
  return __lanewise::match(mask.lanes, value);
}
template <class Value>
__LANEWISE_DEVICE __lanewise::WarpMask __match_all_sync(__lanewise::Members mask, Value value,
                                                        int* all_equal) {
  const __lanewise::LaneMask present = __lanewise::ballot(mask.lanes, true);
  const bool equal = __lanewise::match(mask.lanes, value) == present;
  *all_equal = equal;
  return equal ? present : 0;
}
template <class Value> __LANEWISE_DEVICE unsigned long long __match_any(Value value) {
  return __match_any_sync(__activemask(), value);
}
template <class Value>
__LANEWISE_DEVICE unsigned long long __match_all(Value value, int* all_equal) {
  return __match_all_sync(__activemask(), value, all_equal);
}

// Narrow integers are promoted first, as the vendors' overloads for int would.
#define __LANEWISE_REDUCE(name, combined)                                                 \
  template <class Value, class Total = decltype(+Value())>                                \
  __LANEWISE_DEVICE Total __reduce_##name##_sync(__lanewise::Members mask, Value value) { \
    return __lanewise::reduce_lanes(mask.lanes, Total(value),                             \
                                    [](Total x, Total y) { return combined; });           \
  }
__LANEWISE_REDUCE(add, x + y)
__LANEWISE_REDUCE(min, ::min(x, y))
__LANEWISE_REDUCE(max, ::max(x, y))
__LANEWISE_REDUCE(and, x& y)
__LANEWISE_REDUCE(or, x | y)
__LANEWISE_REDUCE(xor, x ^ y)

#if defined(__HIP_PLATFORM_AMD__)
// The patterns must be constants, so these are macros.
#define __hip_move_dpp(word, control, rows, banks, zeroes) \
  __builtin_amdgcn_mov_dpp(int(word), control, rows, banks, zeroes)
#define __hip_ds_swizzle(word, pattern) unsigned(__builtin_amdgcn_ds_swizzle(word, pattern))
#define __hip_ds_swizzlef(x, pattern) __int_as_float(__hip_ds_swizzle(__float_as_int(x), pattern))
#define __hip_ds_permute(byte, word) unsigned(__builtin_amdgcn_ds_permute(byte, word))
#define __hip_ds_permutef(byte, x) __int_as_float(__hip_ds_permute(byte, __float_as_int(x)))
#define __hip_ds_bpermute(byte, word) unsigned(__builtin_amdgcn_ds_bpermute(byte, word))
#define __hip_ds_bpermutef(byte, x) __int_as_float(__hip_ds_bpermute(byte, __float_as_int(x)))
#endif
