// Launching kernels, and asking what a launch would need.
#pragma once

#include <lanewise/device/traits.h>
#include <lanewise/host/call.h>
#include <lanewise/host/devices.h>

#define HIP_KERNEL_NAME(...) __VA_ARGS__
// In two steps, so that the commas that HIP_KERNEL_NAME lets out stay inside parentheses.
#define hipLaunchKernelGGL(kernel, ...) __LANEWISE_LAUNCH((kernel), __VA_ARGS__)
#define __LANEWISE_LAUNCH(kernel, grid, block, lds_bytes, stream, ...) \
  do {                                                                 \
    kernel<<<(grid), (block), (lds_bytes), (stream)>>>(__VA_ARGS__);   \
  } while (0)

#define hipOccupancyDefault 0x0
#define hipOccupancyDisableCachingOverride 0x1

typedef struct hipFuncAttributes {
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, cacheModeCA;
  int maxDynamicSharedSizeBytes, preferredShmemCarveout;
} hipFuncAttributes;

typedef enum hipFuncAttribute {
  hipFuncAttributeMaxDynamicSharedMemorySize = 8,
  hipFuncAttributePreferredSharedMemoryCarveout,
} hipFuncAttribute;

typedef enum hipAccessProperty {
  hipAccessPropertyNormal,
  hipAccessPropertyStreaming,
  hipAccessPropertyPersisting,
} hipAccessProperty;

typedef struct hipAccessPolicyWindow {
  void* base_ptr;
  size_t num_bytes;
  float hitRatio;
  hipAccessProperty hitProp, missProp;
} hipAccessPolicyWindow;

typedef enum hipSynchronizationPolicy {
  hipSyncPolicyAuto = 1,
  hipSyncPolicySpin,
  hipSyncPolicyYield,
  hipSyncPolicyBlockingSync,
} hipSynchronizationPolicy;

// All but hipLaunchAttributeCooperative are hints, and are ignored.
typedef enum hipLaunchAttributeID {
  hipLaunchAttributeAccessPolicyWindow = 1,
  hipLaunchAttributeCooperative,
  hipLaunchAttributeSynchronizationPolicy,
  hipLaunchAttributePriority = 8,
  hipStreamAttributeAccessPolicyWindow = hipLaunchAttributeAccessPolicyWindow,
  hipStreamAttributePriority = hipLaunchAttributePriority,
  hipStreamAttributeSynchronizationPolicy = hipLaunchAttributeSynchronizationPolicy,
} hipLaunchAttributeID,
    hipStreamAttrID;

typedef union hipLaunchAttributeValue {
  hipAccessPolicyWindow accessPolicyWindow;
  int cooperative;
  int priority;
  hipSynchronizationPolicy syncPolicy;
} hipLaunchAttributeValue, hipStreamAttrValue;

typedef struct hipLaunchAttribute {
  hipLaunchAttributeID id;
  union {
    hipLaunchAttributeValue val, value;
  };
} hipLaunchAttribute;

typedef struct hipLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  hipStream_t stream;
  hipLaunchAttribute* attrs;
  unsigned numAttrs;
} hipLaunchConfig_t;

// The compiler calls these for <<<>>>. They are in programs/shim/calls.c.
extern "C" {
__attribute__((nomerge)) hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block,
                                                               size_t lds_bytes = 0,
                                                               hipStream_t stream = 0);
__attribute__((nomerge)) hipError_t hipLaunchKernel(const void* kernel, dim3 grid, dim3 block,
                                                    void** arguments, size_t lds_bytes = 0,
                                                    hipStream_t stream = 0);
}

namespace __lanewise {

// A kernel is named by its host-side function, typed or not.
struct Kernel {
  const void* handle;
  __LANEWISE_INLINE Kernel(const void* untyped) : handle(untyped) {}
  template <typename... Parameters>
  __LANEWISE_INLINE Kernel(void (*typed)(Parameters...)) : handle((const void*)typed) {}
};

// The arguments come as an array of pointers, or packed into one buffer.
__LANEWISE_API launch(const char* api, const void* kernel, dim3 grid, dim3 block, void** arguments,
                      size_t lds_bytes, hipStream_t stream, bool cooperative = false,
                      void** packed = nullptr) {
  return call(api, "launch", kernel, &grid, &block, arguments, packed, lds_bytes, stream,
              cooperative);
}

}  // namespace __lanewise

template <typename... Parameters>
__LANEWISE_API hipLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block,
                               void** arguments, size_t lds_bytes = 0, hipStream_t stream = 0) {
  return __lanewise::launch(__func__, (const void*)kernel, grid, block, arguments, lds_bytes,
                            stream);
}
__LANEWISE_API hipLaunchCooperativeKernel(__lanewise::Kernel kernel, dim3 grid, dim3 block,
                                          void** arguments, size_t lds_bytes = 0,
                                          hipStream_t stream = 0) {
  return __lanewise::launch(__func__, kernel.handle, grid, block, arguments, lds_bytes, stream,
                            true);
}
__LANEWISE_API hipLaunchKernelExC(const hipLaunchConfig_t* how, const void* kernel,
                                  void** arguments) {
  bool cooperative = false;
  for (unsigned i = 0; i < how->numAttrs; ++i)
    if (how->attrs[i].id == hipLaunchAttributeCooperative)
      cooperative = how->attrs[i].val.cooperative;
  return __lanewise::launch(__func__, kernel, how->gridDim, how->blockDim, arguments,
                            how->dynamicSmemBytes, how->stream, cooperative);
}
template <typename... Parameters>
__LANEWISE_API hipLaunchKernelEx(const hipLaunchConfig_t* how, void (*kernel)(Parameters...),
                                 __lanewise::Converted<Parameters>... arguments) {
  void* pointers[] = {(void*)__builtin_addressof(arguments)..., nullptr};
  return hipLaunchKernelExC(how, (const void*)kernel, pointers);
}
__LANEWISE_API hipStreamSetAttribute(hipStream_t stream, hipStreamAttrID,
                                     const hipStreamAttrValue*) {
  return __LANEWISE_CALL(check_stream, stream);
}

__LANEWISE_API hipFuncGetAttributes(hipFuncAttributes* about, __lanewise::Kernel kernel) {
  if (hipError_t error = __lanewise::answer(about, hipFuncAttributes{})) return error;
  hipError_t error = __LANEWISE_CALL(
      describe_kernel, kernel.handle, &about->sharedSizeBytes, &about->localSizeBytes,
      &about->maxThreadsPerBlock, &about->numRegs, &about->binaryVersion,
      &about->maxDynamicSharedSizeBytes, &about->preferredShmemCarveout);
  about->ptxVersion = about->binaryVersion;
  return error;
}
__LANEWISE_API hipFuncSetAttribute(__lanewise::Kernel kernel, hipFuncAttribute attribute,
                                   int value) {
  return __LANEWISE_CALL(set_kernel_attribute, kernel.handle, attribute, value);
}
__LANEWISE_API hipFuncSetCacheConfig(__lanewise::Kernel, hipFuncCache_t) { return hipSuccess; }
__LANEWISE_API hipFuncSetSharedMemConfig(__lanewise::Kernel, hipSharedMemConfig) {
  return hipSuccess;
}

__LANEWISE_API hipOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, __lanewise::Kernel kernel,
                                                            int threads, size_t lds_bytes) {
  return __LANEWISE_CALL(count_resident_blocks, blocks, kernel.handle, threads, lds_bytes);
}
__LANEWISE_API hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks,
                                                                     __lanewise::Kernel kernel,
                                                                     int threads, size_t lds_bytes,
                                                                     unsigned = 0) {
  return hipOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, lds_bytes);
}

// The largest block that keeps the most threads resident, and the grid that fills the chip with it.
template <typename LdsBytes>
__LANEWISE_API hipOccupancyMaxPotentialBlockSizeVariableSMem(int* grid, int* block,
                                                             __lanewise::Kernel kernel,
                                                             LdsBytes lds_bytes_for, int most = 0) {
  if (!grid || !block) return __lanewise::fail(hipErrorInvalidValue);
  hipFuncAttributes about;
  int wave = 0, multiprocessors = 0;
  if (hipError_t error = hipFuncGetAttributes(&about, kernel)) return error;
  (void)hipDeviceGetAttribute(&wave, hipDeviceAttributeWarpSize, 0);
  (void)hipDeviceGetAttribute(&multiprocessors, hipDeviceAttributeMultiprocessorCount, 0);
  if (most <= 0 || most > about.maxThreadsPerBlock) most = about.maxThreadsPerBlock;

  int best_blocks = 0, best_threads = 0;
  for (int threads = most; threads > 0; threads = (threads - 1) / wave * wave) {
    int blocks = 0;
    (void)hipOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads,
                                                       lds_bytes_for(threads));
    if (blocks * threads > best_blocks * best_threads) best_blocks = blocks, best_threads = threads;
  }
  *grid = best_blocks * multiprocessors;
  *block = best_threads;
  return hipSuccess;
}
template <typename LdsBytes>
__LANEWISE_API hipOccupancyMaxPotentialBlockSizeVariableSMemWithFlags(int* grid, int* block,
                                                                      __lanewise::Kernel kernel,
                                                                      LdsBytes lds_bytes_for,
                                                                      int most = 0, unsigned = 0) {
  return hipOccupancyMaxPotentialBlockSizeVariableSMem(grid, block, kernel, lds_bytes_for, most);
}
__LANEWISE_API hipOccupancyMaxPotentialBlockSize(int* grid, int* block, __lanewise::Kernel kernel,
                                                 size_t lds_bytes = 0, int most = 0) {
  auto fixed = [lds_bytes](int) { return lds_bytes; };
  return hipOccupancyMaxPotentialBlockSizeVariableSMem(grid, block, kernel, fixed, most);
}
__LANEWISE_API hipOccupancyMaxPotentialBlockSizeWithFlags(int* grid, int* block,
                                                          __lanewise::Kernel kernel,
                                                          size_t lds_bytes = 0, int most = 0,
                                                          unsigned = 0) {
  return hipOccupancyMaxPotentialBlockSize(grid, block, kernel, lds_bytes, most);
}
