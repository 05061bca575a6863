// The layers in which a channel of the output comes from that same channel of the input alone:
// depthwise convolutions, pooling, nearest upsampling, and an epilogue or a copy by itself.
//
// A thread keeps to WIDTH neighbouring channels, and loads a whole window before it uses any.

#include "early_start.h"
#include "layers.h"
#include "staging.h"

constexpr int THREADS = 128;

// `Reduction` in layers.py has the same order. NEAREST divides by the stride.
enum Reduction { WEIGHTED, MAXIMUM, MEAN, MEAN_WITH_PADDING, NEAREST };

struct Windows {
  Divisor lanes;  // the threads that share a pixel
  Divisor y_scale, x_scale;
};

// How many places of a window from `corner` on lie within `margin` of the image.
__device__ inline int overlap(const Axis& axis, int corner, int margin) {
  return min(corner + axis.window, axis.size + margin) - max(corner, -margin);
}

template <class T, int REDUCTION, int ROWS, int COLUMNS, int WIDTH>
__global__ void __launch_bounds__(THREADS, 4)
    window(const T* x, const T* weights, const float* affine, const T* residual, T* out,
           Geometry geometry, Epilogue epilogue, Windows windows) {
  constexpr int TAPS = ROWS * COLUMNS;
  const int block_channels = windows.lanes.value * WIDTH;
  const int first_channel = blockIdx.y * block_channels;
  int lane = threadIdx.x;
  const int my_pixel = windows.lanes.take_from(lane);
  const int block_pixels = windows.lanes.quotient(THREADS);
  const int channel = first_channel + lane * WIDTH;
  const bool has_work = my_pixel < block_pixels && channel < geometry.channels;

  const Affine<WIDTH> my_affine(affine, channel, geometry.channels - channel);

  float* const weights_lds = dynamic_lds<float>();  // [tap][channel]
  if constexpr (REDUCTION == WEIGHTED) {
    const int count = min(block_channels, geometry.channels - first_channel) * TAPS;
#pragma unroll 4
    for (int at = threadIdx.x; at < count; at += THREADS)
      weights_lds[at % TAPS * block_channels + at / TAPS] =
          widen(weights[first_channel * TAPS + at]);
    __syncthreads();
  }

  await_earlier_kernel();
  admit_next_kernel();
  if (!has_work) return;
#pragma unroll 1
  for (int pixel = blockIdx.x * block_pixels + my_pixel; pixel < geometry.out_pixels;
       pixel += gridDim.x * block_pixels) {
    const Spot spot = geometry.spot_of(pixel);
    constexpr bool DIVIDES = REDUCTION == NEAREST;
    const int top = DIVIDES ? windows.y_scale.quotient(spot.y) : geometry.y.corner(spot.y);
    const int left = DIVIDES ? windows.x_scale.quotient(spot.x) : geometry.x.corner(spot.x);
    const auto added =
        load_run<WIDTH>(residual + offset_of(pixel, geometry.residual_pitch) + channel, residual);
    float values[WIDTH];
#pragma unroll
    for (int i = 0; i < WIDTH; ++i) values[i] = REDUCTION == MAXIMUM ? minus_infinity() : 0.0f;
    const auto outside = narrow_run<T, WIDTH>(values);

    constexpr int ROWS_AT_ONCE = TAPS * WIDTH * sizeof(T) <= 200 ? ROWS : 1;  // for the registers
#pragma unroll 1
    for (int first_row = 0; first_row < ROWS; first_row += ROWS_AT_ONCE) {
      Run<T, WIDTH> runs[ROWS_AT_ONCE * COLUMNS];
#pragma unroll
      for (int tap = 0; tap < ROWS_AT_ONCE * COLUMNS; ++tap) {
        const int source =
            geometry.pixel_at({spot.image, top + (first_row + tap / COLUMNS) * geometry.y.dilation,
                               left + tap % COLUMNS * geometry.x.dilation});
        using Bits = RunBits<T, WIDTH>;
        Bits bits = same_bits<Bits>(outside);
        if (source >= 0)
          bits = *reinterpret_cast<const Bits*>(x + offset_of(source, geometry.pitch) + channel);
        runs[tap] = same_bits<Run<T, WIDTH>>(bits);
      }
#pragma unroll
      for (int tap = 0; tap < ROWS_AT_ONCE * COLUMNS; ++tap) {
        Run<float, WIDTH> factors;
        if constexpr (REDUCTION == WEIGHTED)
          factors = load_floats<WIDTH>(weights_lds + (first_row * COLUMNS + tap) * block_channels +
                                       lane * WIDTH);
#pragma unroll
        for (int i = 0; i < WIDTH; ++i) {
          const float value = widen(runs[tap].at[i]);
          if constexpr (REDUCTION == WEIGHTED) values[i] += value * factors.at[i];
          else if constexpr (REDUCTION == MAXIMUM) values[i] = larger(values[i], value);
          else values[i] += value;
        }
      }
    }

    if constexpr (REDUCTION == MEAN || REDUCTION == MEAN_WITH_PADDING) {
      constexpr bool PADDED = REDUCTION == MEAN_WITH_PADDING;
      const float share = 1.0f / (overlap(geometry.y, top, PADDED * geometry.y.padding) *
                                  overlap(geometry.x, left, PADDED * geometry.x.padding));
#pragma unroll
      for (int i = 0; i < WIDTH; ++i) values[i] *= share;
    }
    store_run(out + offset_of(pixel, geometry.out_pitch) + channel,
              epilogue.apply(values, my_affine, added));
  }
}
