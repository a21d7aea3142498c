/* Prints the rows a second of net_run_parallel over OpenMP, for threads.py. The arguments are:
 *   ROWS, the size of a sample batch;
 *   BYTES FILE for each input of the sample, and BYTES for each output;
 *   THREADS BATCH SECONDS. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "net.h"

static void with_openmp(void* context, size_t count, net_task task, void* job) {
#pragma omp parallel for schedule(dynamic) num_threads(*(size_t*)context)
  for (size_t i = 0; i < count; ++i) task(job, i);
}

static char* repeated(const char* path, size_t bytes, size_t copies) {
  char* memory = malloc(bytes * copies);
  FILE* file = fopen(path, "rb");
  for (size_t i = 0; i < copies; ++i) {
    rewind(file);
    if (fread(memory + i * bytes, 1, bytes, file) != bytes) exit(1);
  }
  fclose(file);
  return memory;
}

int main(int count, char** words) {
  net_enable_amx();
  size_t threads = atol(words[count - 3]);
  const int64_t batch = atol(words[count - 2]);
  const double seconds = atof(words[count - 1]);
  const size_t copies = batch / atol(words[1]) + 1;
  const void* inputs[net_inputs_count];
  void* outputs[net_outputs_count];
  words += 2;
  for (int i = 0; i < net_inputs_count; ++i, words += 2)
    inputs[i] = repeated(words[1], atol(words[0]), copies);
  for (int i = 0; i < net_outputs_count; ++i) outputs[i] = malloc(atol(words[i]) * copies);
  void* state = aligned_alloc(64, net_state_bytes());
  void* scratch = aligned_alloc(64, net_scratch_bytes_parallel(&batch, threads));
  net_init_state(state, 0);

  /* The first call, which meets cold pages, is not counted. */
  double start = 0;
  int calls = -1;
  do {
    if (net_run_parallel(&batch, inputs, outputs, state, scratch, threads, with_openmp, &threads) != 0)
      return 1;
    if (++calls == 0) start = omp_get_wtime();
  } while (calls == 0 || omp_get_wtime() - start < seconds);
  printf("%f\n", (double)batch * calls / (omp_get_wtime() - start));
  return 0;
}
