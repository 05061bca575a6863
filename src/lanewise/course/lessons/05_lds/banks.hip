// Each lane has one row of a small table in LDS, and adds up the columns that a list names.
#include "../arrays.h"

constexpr int SIDE = 32, PICKS = 64;

template <int PADDING>
__global__ void add_columns(float* out, const float* numbers, const int* columns) {
  __shared__ float table[SIDE][SIDE + PADDING];
  for (int i = threadIdx.x; i < SIDE * SIDE; i += blockDim.x) table[i / SIDE][i % SIDE] = numbers[i];
  __syncthreads();

  int row = threadIdx.x % SIDE;
  float sum = 0;
  for (int pick = 0; pick < PICKS; ++pick) {
    int column = columns[pick];
    sum += table[row][column];
  }
  out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

int main() {
  const int n = 1 << 16;
  std::vector<int> picks(PICKS);
  for (int pick = 0; pick < PICKS; ++pick) picks[pick] = pick * 7 % SIDE;
  DeviceArray<int> columns(picks);
  DeviceArray<float> numbers(counting(SIDE * SIDE)), first(n), second(n);
  add_columns<0><<<n / 256, 256>>>(first.data, numbers.data, columns.data);
  add_columns<1><<<n / 256, 256>>>(second.data, numbers.data, columns.data);
  return verdict(first.read() == second.read());
}
