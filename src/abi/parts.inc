#ifdef __cplusplus
#define INGOT_CAST(type, value) static_cast<type>(value)
#else
#define INGOT_CAST(type, value) ((type)(value))
#endif

/* So few that their statuses fit on the stack, and that their scratch together cannot overflow a size_t. */
enum { ingot_most_parts = 256 };

/* A part of a batch is a run of whole chunks, so that each row takes the path that it would in one call. */
static inline size_t ingot_part_count(int64_t batch, int64_t chunk_rows, size_t workers) {
  const size_t most = ingot_most_parts;
  size_t count = INGOT_CAST(size_t, (batch + chunk_rows - 1) / chunk_rows);
  if (count > workers) count = workers;
  return count < 1 ? 1 : count < most ? count : most;
}

/* The first row of a part, or the end of the batch if `index` is `count`. */
static inline int64_t ingot_part_start(int64_t batch, int64_t chunk_rows, size_t count, size_t index) {
  const size_t chunks = INGOT_CAST(size_t, (batch + chunk_rows - 1) / chunk_rows);
  const int64_t row = INGOT_CAST(int64_t, chunks * index / count) * chunk_rows;
  return row < batch ? row : batch;
}

/* A call with checks leaves in its scratch the number of the first that failed, and its row or -1. Given each later
 * part in turn, this makes the first part's scratch tell what that of one call would. */
static inline void ingot_keep_first_failure(void* first_scratch, const void* scratch, int64_t part_start) {
  int64_t earliest[2], own[2];
  __builtin_memcpy(earliest, first_scratch, sizeof earliest);
  __builtin_memcpy(own, scratch, sizeof own);
  if (own[1] >= 0) own[1] += part_start;
  if (own[0] < earliest[0]) __builtin_memcpy(first_scratch, own, sizeof own);
}
