/* A tensor with strides, on a CPU or a GPU. Each generated header has this text too. */
#ifndef INGOT_STRIDED_H
#define INGOT_STRIDED_H

#include <stdint.h>

/* With j counting through a row in row-major order, element j of row i lies at
 * data[i * row_stride + j * column_stride]. Two zeros mean that it is dense. Columns with a pitch P are
 * {data, 1, P}. */
typedef struct ingot_strided {
  const void* data;
  int64_t row_stride, column_stride;
} ingot_strided;

#endif
