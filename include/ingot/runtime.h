/* Loads a model while a program runs. Link with -lingot_runtime. docs/loading.md has an example.
 *
 * A function that fails returns NULL or -1, and ingot_last_error() tells why. */
#ifndef INGOT_RUNTIME_H
#define INGOT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#include "string_element.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Code and weights. Any number of threads may use one. */
typedef struct ingot_model ingot_model;
/* Bound tensors, state and scratch, for one thread at a time. */
typedef struct ingot_session ingot_session;

typedef struct ingot_tensor {
  const char* name;
  const char* dtype; /* NumPy's name, such as "float32". */
  size_t rank;
  const int64_t* shape;    /* -1 for a size that is known only at run time. */
  const char* const* axes; /* The names of those, and "" for the others. */
} ingot_tensor;

/* Of this thread's latest failure. */
const char* ingot_last_error(void);

/* Opens a library that `ingot compile --shared` wrote, or a source model, which is compiled once and then
 * found in the cache. `flags` is NULL, or a list of model options such as "--reproducible" that ends with
 * NULL. */
ingot_model* ingot_open(const char* path, const char* const* flags);
/* Its sessions stay usable. */
void ingot_close(ingot_model* model);

/* Lets the model use Intel's AMX from now on, and returns 1 if it does. That takes a system call, after which
 * the process cannot set up small signal stacks. It may be called at any time. */
int ingot_enable_amx(const ingot_model* model);

const char* ingot_manifest(const ingot_model* model);
size_t ingot_input_count(const ingot_model* model);
size_t ingot_output_count(const ingot_model* model);
/* Valid until the model is closed. */
const ingot_tensor* ingot_input(const ingot_model* model, size_t index);
const ingot_tensor* ingot_output(const ingot_model* model, size_t index);

/* `seed` starts the random numbers of a model that draws any. */
ingot_session* ingot_session_new(const ingot_model* model, uint64_t seed);
void ingot_session_free(ingot_session* session);
/* Starts the state anew. */
void ingot_session_reset(ingot_session* session, uint64_t seed);
/* Shares each run on the CPU among so many threads, from 1 to 1,024, with the same results. The caller is one
 * of them, and the session owns the others. */
int ingot_set_threads(ingot_session* session, int threads);

/* Tensors are dense and row-major. Nothing is copied, and a binding lasts until the next of that name. */
int ingot_bind_input(ingot_session* session, const char* name, const char* dtype, size_t rank,
                     const int64_t* shape, const void* data);
/* `data` has room for `elements`. */
int ingot_bind_output(ingot_session* session, const char* name, const char* dtype, size_t elements,
                      void* data);
/* Gives a bound tensor the strides of strided.h, until it is bound again. Its buffer must reach as far as
 * they do. On the CPU, a run with strides takes one thread. */
int ingot_set_input_strides(ingot_session* session, const char* name, int64_t row_stride,
                            int64_t column_stride);
int ingot_set_output_strides(ingot_session* session, const char* name, int64_t row_stride,
                             int64_t column_stride);
/* Writes the output's sizes, once every input is bound. For a size that depends on data, it writes a bound.
 */
int ingot_output_shape(ingot_session* session, const char* name, int64_t* shape);
/* Writes the true sizes after a run. The output is dense in those, and on the CPU its buffer need hold no
 * more. */
int ingot_result_shape(ingot_session* session, const char* name, int64_t* shape);

/* Needs every input bound. An output that is not bound is computed and dropped.
 * Returns 0 when done, and 1 when done on inputs for which the model's own framework raises an error.
 * ingot_last_error() then names the node and the row.
 * If a size from the data passes its default bound, a source model is compiled again with a larger one. Where
 * that cannot be done, as for a library or on a GPU, it returns 4. */
int ingot_run(ingot_session* session);
/* The node and the cause of the first check that failed in the latest run, or "" if none did; valid until the
 * next run. Sets `*row` to its row of the batch, or to -1 if that is unknown. */
const char* ingot_failed_check(const ingot_session* session, int64_t* row);

/* A session whose tensors are on a GPU, for a model with "--device=cuda". The first for a device puts the
 * weights there. The functions above serve it too, and ingot_run is ingot_enqueue followed by ingot_wait. */
ingot_session* ingot_session_new_cuda(const ingot_model* model, int device, uint64_t seed);
/* A cudaStream_t; at first the default stream. Change it only while no call is under way. */
int ingot_set_stream(ingot_session* session, void* stream);
/* As `rows` in cuda_call.h. */
int ingot_set_row_count(ingot_session* session, const int32_t* rows);
/* Only enqueues, unless new shapes need more scratch, or room for an output that is not bound. */
int ingot_enqueue(ingot_session* session);
/* Waits for the stream, and returns as ingot_run does for all the calls since the last wait. */
int ingot_wait(ingot_session* session);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
