// The little template machinery that the device library needs. It cannot use <type_traits>: the
// device maths must be declared before any standard header.
#pragma once

#include <lanewise/attributes.h>

namespace __lanewise {

template <bool Condition, class Then, class Else> struct Choice {
  using type = Then;
};
template <class Then, class Else> struct Choice<false, Then, Else> {
  using type = Else;
};
template <bool Condition, class Then, class Else>
using Choose = typename Choice<Condition, Then, Else>::type;

template <bool Condition, class Result> struct Enabled {};
template <class Result> struct Enabled<true, Result> {
  using type = Result;
};
template <bool Condition, class Result = int>
using EnableIf = typename Enabled<Condition, Result>::type;

// A parameter of this type takes no part in deduction, so its argument is converted.
template <class Value> using Converted = typename Enabled<true, Value>::type;

template <class Value> constexpr bool is_number = __is_arithmetic(Value) || __is_enum(Value);
template <class... Values> constexpr bool are_numbers = (is_number<Values> && ...);

template <unsigned Bytes>
using UnsignedOfSize =
    Choose<Bytes == 1, unsigned char,
           Choose<Bytes == 2, unsigned short, Choose<Bytes == 4, unsigned, unsigned long long>>>;

template <class To, class From> __LANEWISE_HOST_DEVICE constexpr To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

template <class Value> __LANEWISE_HOST_DEVICE UnsignedOfSize<sizeof(Value)> bits_of(Value value) {
  return __builtin_bit_cast(UnsignedOfSize<sizeof(Value)>, value);
}

template <class Value>
__LANEWISE_HOST_DEVICE Value clamp(Value value, Converted<Value> low, Converted<Value> high) {
  return __builtin_elementwise_min(__builtin_elementwise_max(value, low), high);
}

}  // namespace __lanewise
