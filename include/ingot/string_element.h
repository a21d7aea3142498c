/* Each generated header of a model with strings has this text too. */
#ifndef INGOT_STRING_DEFINED
#define INGOT_STRING_DEFINED

#include <stddef.h>

/* An element of a tensor of strings. In an output it points into the model or into the call's scratch, so it
 * is valid until that scratch or session runs again. */
typedef struct ingot_string {
  const char* data;
  size_t size;
} ingot_string;

#endif
