#include "emit/batch_split.h"

namespace ingot {
namespace {

// So few that their statuses fit on the stack, and that their scratch together cannot overflow a size_t.
constexpr int64_t kMostParts = 256;

constexpr std::string_view kOneTask = R"(/* This model's batch cannot be split. */
static inline size_t {name}_task_count(const int64_t* dims, size_t workers) {{
  (void)dims, (void)workers;
  return 1;
}}

static inline size_t {name}_scratch_bytes_parallel(const int64_t* dims, size_t workers) {{
  return {name}_task_count(dims, workers) * {name}_scratch_bytes(dims);
}}

static inline int {name}_run_parallel(const int64_t* dims, const void* const* inputs, void* const* outputs, void* state,
    void* scratch, size_t workers, {name}_executor executor, void* context) {{
  (void)workers, (void)executor, (void)context;
  return {name}_run(dims, inputs, outputs, state, scratch);
}}
)";

// It follows BatchSplit::bounds.
constexpr std::string_view kManyTasks = R"(#ifdef __cplusplus
#define INGOT_CAST(type, value) static_cast<type>(value)
#else
#define INGOT_CAST(type, value) ((type)(value))
#endif

struct {name}_job {{
  const int64_t* dims;
  const void* const* inputs;
  void* const* outputs;
  void* state;
  void* scratch;
  size_t count;
  int statuses[{most_parts}];
}};

static inline size_t {name}_tile_count(const int64_t* dims) {{
  return (INGOT_CAST(size_t, dims[{batch}]) + {tile_rows} - 1) / {tile_rows};
}}

static inline size_t {name}_scratch_stride(const int64_t* dims) {{
  return ({name}_scratch_bytes(dims) + 63) / 64 * 64;
}}

static inline size_t {name}_task_count(const int64_t* dims, size_t workers) {{
  int64_t shape[{rank}];
  size_t count = {name}_output_shape(dims, 0, shape) == 0 ? {name}_tile_count(dims) : 0;
  if (count > workers) count = workers;
  return count < 1 ? 1 : count < {most_parts} ? count : {most_parts};
}}

static inline size_t {name}_scratch_bytes_parallel(const int64_t* dims, size_t workers) {{
  return {name}_task_count(dims, workers) * {name}_scratch_stride(dims);
}}

/* A part is a run of whole tiles, so that each row takes the path that it would in one call. */
static inline void {name}_do_part(void* opaque, size_t index) {{
  struct {name}_job* job = INGOT_CAST(struct {name}_job*, opaque);
  const size_t tiles = {name}_tile_count(job->dims);
  const int64_t first = INGOT_CAST(int64_t, tiles * index / job->count) * {tile_rows};
  const int64_t end = INGOT_CAST(int64_t, tiles * (index + 1) / job->count) * {tile_rows};
  int64_t dims[{name}_dims_count], shape[{rank}];
  const void* inputs[{name}_inputs_count];
  void* outputs[{name}_outputs_count];
  size_t i;
  for (i = 0; i < {name}_dims_count; ++i) dims[i] = job->dims[i];
  dims[{batch}] = (end < dims[{batch}] ? end : dims[{batch}]) - first;
{pointers}  job->statuses[index] = {name}_run(dims, inputs, outputs, job->state,
      INGOT_CAST(char*, job->scratch) + index * {name}_scratch_stride(job->dims));
}}

static inline int {name}_run_parallel(const int64_t* dims, const void* const* inputs, void* const* outputs, void* state,
    void* scratch, size_t workers, {name}_executor executor, void* context) {{
  struct {name}_job job;
  int status = 0;
  size_t i;
  job.count = {name}_task_count(dims, workers);
  if (job.count == 1) return {name}_run(dims, inputs, outputs, state, scratch);
  job.dims = dims;
  job.inputs = inputs;
  job.outputs = outputs;
  job.state = state;
  job.scratch = scratch;
  executor(context, job.count, {name}_do_part, &job);
  for (i = 0; i < job.count; ++i) status = job.statuses[i] > status ? job.statuses[i] : status;
{first_failure}  return status;
}}

#undef INGOT_CAST
)";

// Leaves the record that loops::kNoFailure describes as one call would.
constexpr std::string_view kFirstFailure = R"(  for (i = 1; status == 1 && i < job.count; ++i) {{
    char* const start = INGOT_CAST(char*, scratch);
    int64_t earliest[2], own[2]; /* A check's number, and its row. */
    __builtin_memcpy(earliest, start, sizeof earliest);
    __builtin_memcpy(own, start + i * {name}_scratch_stride(dims), sizeof own);
    if (own[1] >= 0) own[1] += INGOT_CAST(int64_t, {name}_tile_count(dims) * i / job.count) * {tile_rows};
    if (own[0] < earliest[0]) __builtin_memcpy(start, own, sizeof own);
  }}
)";

std::optional<size_t> place_in_dims(const loops::Program& program, const Dim& size) {
  const auto found = std::ranges::find(program.axes, size);
  return found == program.axes.end() ? std::nullopt : std::optional<size_t>(found - program.axes.begin());
}

// The C statements that point each tensor at the row `first`.
std::string part_pointers(const loops::Program& program, const BatchSplit& split, const std::string& name) {
  const auto offset = [&](const loops::Port& port, const std::function<std::string(int)>& size) {
    if (!split.cuts(port)) return std::string();
    std::string text = fmt::format(" + first * {}", size_of(port.type.dtype));
    for (int axis = 1; axis < port.type.rank(); ++axis) text += " * " + size(axis);
    return text;
  };
  std::string lines;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const auto size = [&](int axis) {
      const Dim& dim = program.inputs[i].type.shape[axis];
      return dim.is_constant() ? dim.text() : fmt::format("dims[{}]", place_in_dims(program, dim).value());
    };
    lines += fmt::format("  inputs[{0}] = INGOT_CAST(const char*, job->inputs[{0}]){1};\n", i,
                         offset(program.inputs[i], size));
  }
  for (size_t i = 0; i < program.outputs.size(); ++i) {
    lines += fmt::format("  {0}_output_shape(dims, {1}, shape);\n", name, i);
    lines += fmt::format("  outputs[{0}] = INGOT_CAST(char*, job->outputs[{0}]){1};\n", i,
                         offset(program.outputs[i], [](int axis) { return fmt::format("shape[{}]", axis); }));
  }
  return lines;
}

}  // namespace

std::optional<BatchSplit> BatchSplit::of(const loops::Program& program) {
  if (!program.chunking || program.chunking->positional || !program.state.empty()) return std::nullopt;
  BatchSplit split(program.chunking->axis, program.chunking->rows);
  const auto mentions_batch = [&](const Dim& size) { return size.mentions(split.axis_.text()); };
  // Or else the size of a part might be invalid.
  if (split.axis_.least() > 1 || std::ranges::any_of(program.conditions, mentions_batch, &Condition::slack))
    return std::nullopt;
  if (!std::ranges::all_of(program.outputs, [&](const loops::Port& port) { return split.cuts(port); }))
    return std::nullopt;
  for (const loops::Port& port : joined(program.inputs, program.outputs)) {
    if (std::ranges::count_if(port.type.shape, mentions_batch) != (split.cuts(port) ? 1 : 0))
      return std::nullopt;
  }
  return split;
}

std::vector<int64_t> BatchSplit::bounds(int64_t batch, int64_t workers) const {
  const int64_t tiles = (batch + tile_rows_ - 1) / tile_rows_;
  const int64_t count = std::clamp<int64_t>(std::min(tiles, workers), 1, kMostParts);
  std::vector<int64_t> rows;
  for (int64_t index = 0; index <= count; ++index)
    rows.push_back(std::min(tiles * index / count * tile_rows_, batch));
  return rows;
}

std::string make_parallel_functions(const loops::Program& program, const std::string& name) {
  const std::optional<BatchSplit> split = BatchSplit::of(program);
  if (!split) return fmt::format(kOneTask, fmt::arg("name", name));
  int rank = 1;
  for (const loops::Port& port : program.outputs) rank = std::max(rank, port.type.rank());
  const std::string first_failure =
      program.checks.empty()
          ? ""
          : fmt::format(kFirstFailure, fmt::arg("name", name), fmt::arg("tile_rows", split->tile_rows()));
  return fmt::format(kManyTasks, fmt::arg("name", name), fmt::arg("first_failure", first_failure),
                     fmt::arg("most_parts", kMostParts),
                     fmt::arg("batch", place_in_dims(program, split->axis()).value()),
                     fmt::arg("tile_rows", split->tile_rows()), fmt::arg("rank", rank),
                     fmt::arg("pointers", part_pointers(program, *split, name)));
}

}  // namespace ingot
