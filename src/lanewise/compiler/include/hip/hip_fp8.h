// The 8-bit floats: the Open Compute Project's E4M3 and E5M2, and CDNA3's FNUZ forms of them.
//
// These convert in software, so all four serve on the host and on every chip.
#pragma once

#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>

enum __hip_fp8_interpretation_t { __HIP_E4M3, __HIP_E5M2, __HIP_E4M3_FNUZ, __HIP_E5M2_FNUZ };
enum __hip_saturation_t { __HIP_NOSAT, __HIP_SATFINITE };
using __hip_fp8_storage_t = unsigned char;
using __hip_fp8x2_storage_t = unsigned short;
using __hip_fp8x4_storage_t = unsigned;

namespace __lanewise {

// With `one_zero` there is no infinity, and NaN takes the code of -0.
struct Float8 {
  int fraction_bits, bias;
  unsigned largest;
  bool one_zero;
};

__LANEWISE_HOST_DEVICE constexpr Float8 float8(__hip_fp8_interpretation_t format) {
  return format == __HIP_E4M3        ? Float8{3, 7, 0x7e, false}
         : format == __HIP_E5M2      ? Float8{2, 15, 0x7b, false}
         : format == __HIP_E4M3_FNUZ ? Float8{3, 8, 0x7f, true}
                                     : Float8{2, 16, 0x7f, true};
}

__LANEWISE_HOST_DEVICE double power_of_two(int exponent) {
  return bit_cast<double>((1023ull + exponent) << 52);
}

__LANEWISE_HOST_DEVICE float widen8(unsigned char code, __hip_fp8_interpretation_t format) {
  const Float8 it = float8(format);
  const unsigned size = code & 0x7f, one = 1u << it.fraction_bits, exponent = size / one;
  if (it.one_zero ? code == 0x80 : size > it.largest && size != 0x7c) return __builtin_nanf("");
  const double step = power_of_two(int(exponent ? exponent : 1) - it.bias - it.fraction_bits);
  const float value = size > it.largest ? __builtin_inff() : (size % one + one * !!exponent) * step;
  return code & 0x80 ? -value : value;
}

}  // namespace __lanewise

__LANEWISE_HOST_DEVICE __hip_fp8_storage_t __hip_cvt_double_to_fp8(
    double x, __hip_saturation_t saturation, __hip_fp8_interpretation_t format) {
  using namespace __lanewise;
  const Float8 it = float8(format);
  const unsigned sign = bits_of(x) >> 56 & 0x80;
  if (x != x) return it.one_zero ? 0x80 : sign | 0x7f;
  const int exponent = clamp(int(bits_of(x) >> 52 & 0x7ff) - 1023, 1 - it.bias, 20);
  const double size = __builtin_fabs(x) < 0x1p20 ? __builtin_fabs(x) : 0x1p20;
  const unsigned steps =
      to_whole<Rounding::nearest>(size * power_of_two(it.fraction_bits - exponent));
  unsigned code = steps + ((exponent + it.bias - 1) << it.fraction_bits);
  if (code > it.largest && saturation == __HIP_NOSAT && it.one_zero) return 0x80;
  if (code > it.largest) code = it.largest + (saturation == __HIP_NOSAT);
  return it.one_zero && !code ? 0 : sign | code;
}

// From one `From`, and from a `Pair` whose members are read as one.
#define __LANEWISE_TO_FP8(one, From, two, Pair)                                      \
  __LANEWISE_HOST_DEVICE __hip_fp8x2_storage_t __hip_cvt_##two##_to_fp8x2(           \
      Pair pair, __hip_saturation_t saturation, __hip_fp8_interpretation_t format) { \
    struct Both {                                                                    \
      From x, y;                                                                     \
    };                                                                               \
    const Both both = __lanewise::bit_cast<Both>(pair);                              \
    return __hip_cvt_##one##_to_fp8(both.x, saturation, format) |                    \
           __hip_cvt_##one##_to_fp8(both.y, saturation, format) << 8;                \
  }
#define __LANEWISE_NARROW_TO_FP8(one, From, Read, two, Pair)                      \
  __LANEWISE_HOST_DEVICE __hip_fp8_storage_t __hip_cvt_##one##_to_fp8(            \
      From x, __hip_saturation_t saturation, __hip_fp8_interpretation_t format) { \
    return __hip_cvt_double_to_fp8(float(Read(x)), saturation, format);           \
  }                                                                               \
  __LANEWISE_TO_FP8(one, From, two, Pair)
__LANEWISE_TO_FP8(double, double, double2, double2)
__LANEWISE_NARROW_TO_FP8(float, float, float, float2, float2)
__LANEWISE_NARROW_TO_FP8(halfraw, __half_raw, __half, halfraw2, __half2_raw)
__LANEWISE_NARROW_TO_FP8(bfloat16raw, __hip_bfloat16_raw, __hip_bfloat16, bfloat16raw2,
                         __hip_bfloat162_raw)

__LANEWISE_HOST_DEVICE __half_raw __hip_cvt_fp8_to_halfraw(__hip_fp8_storage_t code,
                                                           __hip_fp8_interpretation_t format) {
  return __half(__lanewise::widen8(code, format));
}
__LANEWISE_HOST_DEVICE __half2_raw __hip_cvt_fp8x2_to_halfraw2(__hip_fp8x2_storage_t codes,
                                                               __hip_fp8_interpretation_t format) {
  return __floats2half2_rn(__lanewise::widen8(codes, format),
                           __lanewise::widen8(codes >> 8, format));
}

namespace __lanewise {

template <__hip_fp8_interpretation_t Format> struct Fp8 {
  static constexpr __hip_saturation_t __default_saturation = __HIP_SATFINITE;
  static constexpr __hip_fp8_interpretation_t __default_interpret = Format;
  __hip_fp8_storage_t __x;

  Fp8() = default;
  template <class Number, class = decltype(double(Number()))>
  __LANEWISE_HOST_DEVICE Fp8(Number x)
      : __x(__hip_cvt_double_to_fp8(double(x), __HIP_SATFINITE, Format)) {}
  __LANEWISE_HOST_DEVICE operator float() const { return widen8(__x, Format); }
  __LANEWISE_HOST_DEVICE explicit operator __half() const { return __half(float(*this)); }
  __LANEWISE_HOST_DEVICE explicit operator __hip_bfloat16() const {
    return __hip_bfloat16(float(*this));
  }
};

template <__hip_fp8_interpretation_t Format> struct Fp8x2 {
  __hip_fp8x2_storage_t __x;

  Fp8x2() = default;
  __LANEWISE_HOST_DEVICE Fp8x2(float2 pair)
      : __x(__hip_cvt_float2_to_fp8x2(pair, __HIP_SATFINITE, Format)) {}
  __LANEWISE_HOST_DEVICE Fp8x2(__half2 pair) : Fp8x2(__half22float2(pair)) {}
  __LANEWISE_HOST_DEVICE Fp8x2(__hip_bfloat162 pair) : Fp8x2(__bfloat1622float2(pair)) {}
  __LANEWISE_HOST_DEVICE operator float2() const {
    return {widen8(__x, Format), widen8(__x >> 8, Format)};
  }
  __LANEWISE_HOST_DEVICE operator __half2() const {
    return __hip_cvt_fp8x2_to_halfraw2(__x, Format);
  }
};

template <__hip_fp8_interpretation_t Format> struct Fp8x4 {
  __hip_fp8x4_storage_t __x;

  Fp8x4() = default;
  __LANEWISE_HOST_DEVICE Fp8x4(float4 four)
      : __x(Fp8x2<Format>(float2{four.x, four.y}).__x |
            unsigned(Fp8x2<Format>(float2{four.z, four.w}).__x) << 16) {}
  __LANEWISE_HOST_DEVICE operator float4() const {
    return {widen8(__x, Format), widen8(__x >> 8, Format), widen8(__x >> 16, Format),
            widen8(__x >> 24, Format)};
  }
};

}  // namespace __lanewise

#define __LANEWISE_FP8_TYPES(prefix, name, format)         \
  using prefix##_fp8_##name = __lanewise::Fp8<format>;     \
  using prefix##_fp8x2_##name = __lanewise::Fp8x2<format>; \
  using prefix##_fp8x4_##name = __lanewise::Fp8x4<format>;
__LANEWISE_FP8_TYPES(__hip, e4m3, __HIP_E4M3)
__LANEWISE_FP8_TYPES(__hip, e5m2, __HIP_E5M2)
__LANEWISE_FP8_TYPES(__hip, e4m3_fnuz, __HIP_E4M3_FNUZ)
__LANEWISE_FP8_TYPES(__hip, e5m2_fnuz, __HIP_E5M2_FNUZ)
