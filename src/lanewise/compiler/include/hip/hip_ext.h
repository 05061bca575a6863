// AMD's launches that record an event on each side of the kernel.
#pragma once

#include <hip/hip_runtime.h>

#define hipExtAnyOrderLaunch 0x1

__LANEWISE_API hipExtLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                  size_t lds_bytes, hipStream_t stream, hipEvent_t start,
                                  hipEvent_t stop, int, void** packed = nullptr) {
  hipError_t error = start ? hipEventRecord(start, stream) : hipSuccess;
  if (error) return error;
  error = __lanewise::launch(__func__, kernel, grid, block, arguments, lds_bytes, stream, false,
                             packed);
  return error || !stop ? error : hipEventRecord(stop, stream);
}

template <typename... Parameters>
__LANEWISE_INLINE void hipExtLaunchKernelGGL(
    void (*kernel)(Parameters...), const dim3& grid, const dim3& block, unsigned lds_bytes,
    hipStream_t stream, hipEvent_t start, hipEvent_t stop, unsigned flags,
    __lanewise::Converted<Parameters>... arguments) {
  void* pointers[] = {(void*)__builtin_addressof(arguments)..., nullptr};
  (void)hipExtLaunchKernel((const void*)kernel, grid, block, pointers, lds_bytes, stream, start,
                           stop, flags);
}
