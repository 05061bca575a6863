// The host code that lesson 1 spells out, for the later lessons to share.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

inline void check(hipError_t status) {
  if (status == hipSuccess) return;
  fprintf(stderr, "HIP error: %s\n", hipGetErrorString(status));
  exit(1);
}

// An array in the GPU's memory, freed when it goes out of scope.
template <typename T>
struct DeviceArray {
  T* data;
  size_t size;

  explicit DeviceArray(size_t size) : size(size) { check(hipMalloc(&data, size * sizeof(T))); }
  explicit DeviceArray(const std::vector<T>& values) : DeviceArray(values.size()) { write(values); }
  DeviceArray(const DeviceArray&) = delete;
  ~DeviceArray() { check(hipFree(data)); }

  void write(const std::vector<T>& values) {
    check(hipMemcpy(data, values.data(), size * sizeof(T), hipMemcpyHostToDevice));
  }

  // Waits for the kernels that were launched before it.
  std::vector<T> read() const {
    std::vector<T> values(size);
    check(hipGetLastError());
    check(hipMemcpy(values.data(), data, size * sizeof(T), hipMemcpyDeviceToHost));
    return values;
  }
};

// 0, 1, 2, ...
inline std::vector<float> counting(size_t size) {
  std::vector<float> values(size);
  for (size_t i = 0; i < size; ++i) values[i] = i;
  return values;
}

// Prints the verdict, and gives main its exit status.
inline int verdict(bool is_right) {
  puts(is_right ? "the results are right" : "the results are WRONG");
  return !is_right;
}
