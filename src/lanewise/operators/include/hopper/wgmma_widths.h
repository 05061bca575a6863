// `Wgmma<N>`: the instruction for each width. PTX wants every register of the sums by name, and
// C++ can only spell such lists with macros.
#pragma once

#include "../elements.h"

template <int N> struct Wgmma;

#define NAMES_16 "%0, %1, %2, %3, %4, %5, %6, %7"
#define NAMES_32 NAMES_16 ", %8, %9, %10, %11, %12, %13, %14, %15"
#define NAMES_48 NAMES_32 ", %16, %17, %18, %19, %20, %21, %22, %23"
#define NAMES_64 NAMES_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define NAMES_80 NAMES_64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define NAMES_96 NAMES_80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define NAMES_112 NAMES_96 ", %48, %49, %50, %51, %52, %53, %54, %55"
#define NAMES_128 NAMES_112 ", %56, %57, %58, %59, %60, %61, %62, %63"
#define NAMES_144 NAMES_128 ", %64, %65, %66, %67, %68, %69, %70, %71"
#define NAMES_160 NAMES_144 ", %72, %73, %74, %75, %76, %77, %78, %79"
#define NAMES_176 NAMES_160 ", %80, %81, %82, %83, %84, %85, %86, %87"
#define NAMES_192 NAMES_176 ", %88, %89, %90, %91, %92, %93, %94, %95"
#define NAMES_208 NAMES_192 ", %96, %97, %98, %99, %100, %101, %102, %103"
#define NAMES_224 NAMES_208 ", %104, %105, %106, %107, %108, %109, %110, %111"
#define NAMES_240 NAMES_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define NAMES_256 NAMES_240 ", %120, %121, %122, %123, %124, %125, %126, %127"

#define SUMS(at)                                                                        \
  "+f"(d[at]), "+f"(d[at + 1]), "+f"(d[at + 2]), "+f"(d[at + 3]), "+f"(d[at + 4]),      \
      "+f"(d[at + 5]), "+f"(d[at + 6]), "+f"(d[at + 7])
#define SUMS_16 SUMS(0)
#define SUMS_32 SUMS_16, SUMS(8)
#define SUMS_48 SUMS_32, SUMS(16)
#define SUMS_64 SUMS_48, SUMS(24)
#define SUMS_80 SUMS_64, SUMS(32)
#define SUMS_96 SUMS_80, SUMS(40)
#define SUMS_112 SUMS_96, SUMS(48)
#define SUMS_128 SUMS_112, SUMS(56)
#define SUMS_144 SUMS_128, SUMS(64)
#define SUMS_160 SUMS_144, SUMS(72)
#define SUMS_176 SUMS_160, SUMS(80)
#define SUMS_192 SUMS_176, SUMS(88)
#define SUMS_208 SUMS_192, SUMS(96)
#define SUMS_224 SUMS_208, SUMS(104)
#define SUMS_240 SUMS_224, SUMS(112)
#define SUMS_256 SUMS_240, SUMS(120)

#define WGMMA_OF_TYPE(N, TYPE, ADDS, OPERANDS, FLIPS, ...)                                   \
  asm volatile("{ .reg .pred adds; setp.ne.b32 adds, %" #ADDS ", 0;\n"                       \
               "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32." TYPE "." TYPE               \
               " {" NAMES_##N "}, " OPERANDS ", adds, 1, 1, " FLIPS "; }"                    \
               : SUMS_##N                                                                    \
               : __VA_ARGS__)
#define WGMMA_OF_T(N, ...)                 \
  if constexpr (IS_HALF<T>)                \
    WGMMA_OF_TYPE(N, "f16", __VA_ARGS__);  \
  else                                     \
    WGMMA_OF_TYPE(N, "bf16", __VA_ARGS__)

// I0 to I6 are the numbers of the operands that follow the sums.
#define WGMMA(N, I0, I1, I2, I3, I4, I5, I6)                                                     \
  template <> struct Wgmma<N> {                                                                  \
    template <class T, int FLIP_A, int FLIP_B>                                                   \
    static __device__ void from_lds(float* d, Index a, Index b, int adds) {                      \
      WGMMA_OF_T(N, I0, "%" #I1 ", %" #I2, "%" #I3 ", %" #I4, "r"(adds), "l"(a), "l"(b),         \
                 "n"(FLIP_A), "n"(FLIP_B));                                                      \
    }                                                                                            \
    template <class T, int FLIP_B>                                                               \
    static __device__ void from_registers(float* d, const unsigned* a, Index b, int adds) {      \
      WGMMA_OF_T(N, I0, "{%" #I1 ", %" #I2 ", %" #I3 ", %" #I4 "}, %" #I5, "%" #I6, "r"(adds),   \
                 "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(b), "n"(FLIP_B));               \
    }                                                                                            \
  };

WGMMA(16, 8, 9, 10, 11, 12, 13, 14)
WGMMA(32, 16, 17, 18, 19, 20, 21, 22)
WGMMA(48, 24, 25, 26, 27, 28, 29, 30)
WGMMA(64, 32, 33, 34, 35, 36, 37, 38)
WGMMA(80, 40, 41, 42, 43, 44, 45, 46)
WGMMA(96, 48, 49, 50, 51, 52, 53, 54)
WGMMA(112, 56, 57, 58, 59, 60, 61, 62)
WGMMA(128, 64, 65, 66, 67, 68, 69, 70)
WGMMA(144, 72, 73, 74, 75, 76, 77, 78)
WGMMA(160, 80, 81, 82, 83, 84, 85, 86)
WGMMA(176, 88, 89, 90, 91, 92, 93, 94)
WGMMA(192, 96, 97, 98, 99, 100, 101, 102)
WGMMA(208, 104, 105, 106, 107, 108, 109, 110)
WGMMA(224, 112, 113, 114, 115, 116, 117, 118)
WGMMA(240, 120, 121, 122, 123, 124, 125, 126)
WGMMA(256, 128, 129, 130, 131, 132, 133, 134)
