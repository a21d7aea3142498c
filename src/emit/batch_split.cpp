#include "emit/batch_split.h"

#include "abi/interface.h"
#include "support/text.h"

namespace ingot {
namespace {

constexpr std::string_view kParts =
#include "parts_generated.h"
    ;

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

// For the formula of a chunk's rows.
constexpr std::string_view kSizeArithmetic = R"(
static inline int64_t {name}_lesser(int64_t a, int64_t b) {{ return a < b ? a : b; }}
static inline int64_t {name}_quotient(int64_t a, int64_t b) {{ return b < 1 ? a : a / b - (a % b < 0); }}
)";

constexpr std::string_view kManyTasks = R"({parts}{arithmetic}
struct {name}_job {{
  const int64_t* dims;
  const void* const* inputs;
  void* const* outputs;
  void* state;
  void* scratch;
  size_t count;
  int statuses[{name}_most_parts];
}};

static inline size_t {name}_scratch_stride(const int64_t* dims) {{
  return ({name}_scratch_bytes(dims) + 63) / 64 * 64;
}}

static inline int64_t {name}_chunk_rows(const int64_t* dims) {{
  (void)dims;
  return {chunk_rows};
}}

static inline size_t {name}_task_count(const int64_t* dims, size_t workers) {{
  int64_t shape[{rank}];
  return {name}_output_shape(dims, 0, shape) == 0 ? {name}_part_count(dims[{batch}], {name}_chunk_rows(dims), workers) : 1;
}}

static inline size_t {name}_scratch_bytes_parallel(const int64_t* dims, size_t workers) {{
  return {name}_task_count(dims, workers) * {name}_scratch_stride(dims);
}}

static inline void {name}_do_part(void* opaque, size_t index) {{
  struct {name}_job* job = INGOT_CAST(struct {name}_job*, opaque);
  const int64_t first = {name}_part_start(job->dims[{batch}], {name}_chunk_rows(job->dims), job->count, index);
  int64_t dims[{name}_dims_count], shape[{rank}];
  const void* inputs[{name}_inputs_count];
  void* outputs[{name}_outputs_count];
  size_t i;
  for (i = 0; i < {name}_dims_count; ++i) dims[i] = job->dims[i];
  dims[{batch}] = {name}_part_start(job->dims[{batch}], {name}_chunk_rows(job->dims), job->count, index + 1) - first;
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

constexpr std::string_view kFirstFailure = R"(  for (i = 1; status == {check_failed} && i < job.count; ++i) {{
    {name}_keep_first_failure(scratch, INGOT_CAST(char*, scratch) + i * {name}_scratch_stride(dims),
        {name}_part_start(dims[{batch}], {name}_chunk_rows(dims), job.count, i));
  }}
)";

std::optional<size_t> place_in_dims(const loops::Program& program, const Dim& size) {
  const auto found = std::ranges::find(program.axes, size);
  return found == program.axes.end() ? std::nullopt : std::optional<size_t>(found - program.axes.begin());
}

std::string in_c(const Dim& size, const loops::Program& program, const std::string& name) {
  std::vector<std::string> terms;
  for (const Dim::Term& term : size.terms()) {
    std::vector<std::string> factors;
    if (term.coefficient != 1) factors.push_back(std::to_string(term.coefficient));
    for (const AtomRef& atom : term.factors) {
      expect(atom->kind != Atom::Kind::Broadcast && atom->kind != Atom::Kind::Float,
             "a chunk's rows are a plain formula");
      factors.push_back(atom->is_variable()
                            ? fmt::format("dims[{}]", place_in_dims(program, Dim(atom)).value())
                            : fmt::format("{}_{}({}, {})", name,
                                          atom->kind == Atom::Kind::Minimum ? "lesser" : "quotient",
                                          in_c(atom->left, program, name), in_c(atom->right, program, name)));
    }
    terms.push_back(fmt::format("{}", fmt::join(factors, " * ")));
  }
  if (size.constant_term() != 0 || terms.empty()) terms.push_back(std::to_string(size.constant_term()));
  return fmt::format("{}", fmt::join(terms, " + "));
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

std::string make_parallel_functions(const loops::Program& program, const std::string& name) {
  const std::optional<BatchSplit> split = BatchSplit::of(program);
  if (!split) return fmt::format(kOneTask, fmt::arg("name", name));
  int rank = 1;
  for (const loops::Port& port : program.outputs) rank = std::max(rank, port.type.rank());
  const auto fill = [&](std::string_view pattern, const auto&... more) {
    return fmt::format(fmt::runtime(pattern), fmt::arg("name", name),
                       fmt::arg("batch", place_in_dims(program, split->axis()).value()), more...);
  };
  const std::string first_failure =
      program.checks.empty() ? "" : fill(kFirstFailure, fmt::arg("check_failed", int{abi::kCheckFailed}));
  return fill(kManyTasks, fmt::arg("parts", replace_all(std::string(kParts), "ingot_", name + "_")),
              fmt::arg("chunk_rows", in_c(split->chunk_rows(), program, name)),
              fmt::arg("first_failure", first_failure), fmt::arg("rank", rank),
              fmt::arg("arithmetic", split->chunk_rows().is_constant() ? "" : fill(kSizeArithmetic)),
              fmt::arg("pointers", part_pointers(program, *split, name)));
}

}  // namespace ingot
