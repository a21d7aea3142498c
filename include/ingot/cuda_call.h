/* What a call on a GPU takes. Each header compiled with --device cuda has this text too. */
#ifndef INGOT_CUDA_CALL_H
#define INGOT_CUDA_CALL_H

#include <stddef.h>
#include <stdint.h>

#ifndef INGOT_STRIDED_H
#include "strided.h"
#endif

/* Its data is in device memory. */
typedef ingot_strided ingot_cuda_tensor;

typedef struct ingot_cuda_call {
  /* On the host. They are read before the call returns. */
  const int64_t* dims;
  const ingot_cuda_tensor* inputs;
  const ingot_cuda_tensor* outputs;
  /* On the device, and aligned as cudaMalloc aligns. Either may be null if its size is 0. */
  void* state;
  void* scratch;
  /* On the device, or null. Rows from this number on are neither read nor written. */
  const int32_t* rows;
  /* On the device, or null. A check that fails makes it other than 0, and nothing clears it. */
  uint64_t* failure;
  /* A cudaStream_t or CUstream. */
  void* stream;
} ingot_cuda_call;

/* The rest is between a compiled model and the code that talks to the driver. */
typedef struct ingot_cuda_code {
  const char* ptx;
  const char* kernel_names; /* Each ends with a NUL. */
  int64_t kernel_count;
  const void* weights;
  int64_t weight_bytes;
} ingot_cuda_code;

typedef struct ingot_cuda_launch {
  int64_t kernel, blocks_x, blocks_y, threads, shared_bytes;
  void* parameters;
  int64_t parameter_bytes;
  void* stream;
} ingot_cuda_launch;

typedef struct ingot_cuda_launcher {
  int (*launch)(const struct ingot_cuda_launcher* launcher,
                const ingot_cuda_launch* launch); /* Gives a status. */
  uint64_t weights;                               /* On the device. */
  int64_t shared_bytes;                           /* That a block can have. */
} ingot_cuda_launcher;

#endif
