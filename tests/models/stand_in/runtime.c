/* A stand-in for CUDA's runtime: one card, whose memory is counted and whose kernels do nothing. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "driver_types.h"

enum { MAJOR = 8, MINOR = 6, PROCESSORS = 64, THREADS = 1024, SHARED_BYTES = 100 << 10, ALIGNMENT = 256 };

/* Tests set this through ctypes. While it holds, nothing more can be allocated. */
int stand_in_is_full;

static void *handle(void) { return malloc(1); }

/* Pages that are never touched take no memory. The block's true start is kept just before it. */
static cudaError_t allocate(void **address, size_t bytes) {
  char *start = malloc(bytes + ALIGNMENT);
  if (!start) return cudaErrorMemoryAllocation;
  void **aligned = (void **)(((uintptr_t)start + ALIGNMENT) & ~(uintptr_t)(ALIGNMENT - 1));
  aligned[-1] = start;
  *address = aligned;
  return cudaSuccess;
}

cudaError_t cudaMalloc(void **address, size_t bytes) {
  return stand_in_is_full ? cudaErrorMemoryAllocation : allocate(address, bytes);
}

cudaError_t cudaFree(void *address) {
  if (address) free(((void **)address)[-1]);
  return cudaSuccess;
}

cudaError_t cudaMallocHost(void **address, size_t bytes) { return allocate(address, bytes); }
cudaError_t cudaHostAlloc(void **address, size_t bytes) { return allocate(address, bytes); }
cudaError_t cudaFreeHost(void *address) { return cudaFree(address); }

/* Whatever is read back from the card is a run of one small, finite float. */
cudaError_t cudaMemcpy(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind) {
  if (kind == cudaMemcpyDeviceToHost) memset(target, 0x3c, bytes);
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *target, const void *source, size_t bytes, enum cudaMemcpyKind kind) {
  return cudaMemcpy(target, source, bytes, kind);
}

cudaError_t cudaMemGetInfo(size_t *available, size_t *total) {
  *available = *total = (size_t)16 << 30;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *card) {
  *card = (struct cudaDeviceProp){
      .name = "stand-in",
      .major = MAJOR,
      .minor = MINOR,
      .multiProcessorCount = PROCESSORS,
      .warpSize = 32,
      .totalGlobalMem = (size_t)16 << 30,
      .maxThreadsPerBlock = THREADS,
      .maxThreadsPerMultiProcessor = 2 * THREADS,
      .maxThreadsDim = {THREADS, THREADS, 64},
      .maxGridSize = {INT32_MAX, UINT16_MAX, UINT16_MAX},
      .sharedMemPerBlock = 48 << 10,
      .sharedMemPerBlockOptin = SHARED_BYTES,
      .sharedMemPerMultiprocessor = SHARED_BYTES,
  };
  return cudaSuccess;
}

static cudaError_t answer(int *place, int value) {
  *place = value;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute) {
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor: return answer(value, MAJOR);
    case cudaDevAttrComputeCapabilityMinor: return answer(value, MINOR);
    case cudaDevAttrMultiProcessorCount: return answer(value, PROCESSORS);
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor: return answer(value, SHARED_BYTES);
    default: return answer(value, THREADS);
  }
}

cudaError_t cudaGetDeviceCount(int *count) { return answer(count, 1); }
cudaError_t cudaGetDevice(int *number) { return answer(number, 0); }
cudaError_t cudaRuntimeGetVersion(int *version) { return answer(version, 13000); }
cudaError_t cudaDriverGetVersion(int *version) { return answer(version, 13000); }
cudaError_t cudaStreamIsCapturing(void *stream, int *status) { return answer(status, 0); }
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks) { return answer(blocks, 1); }

const char *cudaGetErrorName(cudaError_t error) { return "cudaError"; }

const char *cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorMemoryAllocation ? "out of memory" : "an error of the stand-in";
}

cudaError_t cudaStreamCreateWithFlags(void **stream) { return *stream = handle(), cudaSuccess; }
cudaError_t cudaEventCreateWithFlags(void **event) { return *event = handle(), cudaSuccess; }
cudaError_t cudaEventCreate(void **event) { return *event = handle(), cudaSuccess; }
void *__cudaRegisterFatBinary(void) { return handle(); }

cudaError_t cudaLaunchHostFunc(void *stream, void (*function)(void *), void *argument) {
  function(argument);
  return cudaSuccess;
}
