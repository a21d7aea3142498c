#include "tools/streaming.h"

#include "import/inputs.h"
#include "ir/evaluator.h"
#include "tools/batch_split.h"
#include "tools/feeding.h"

namespace ingot {
namespace {

int64_t rows_at_a_time(const loops::Program& program, const BatchSplit& split, AxisSizes sizes, int threads) {
  constexpr int64_t kBytesAtATime = 8 << 20;
  const int64_t rows = split.chunk_rows().evaluate(sizes);
  sizes[split.axis().text()] = rows;
  Dim chunk_bytes;
  for (const loops::Port& port : joined(program.inputs, program.outputs)) {
    if (split.cuts(port))
      chunk_bytes += Dim(product(extents_of(port.type.shape, sizes))) * size_of(port.type.dtype);
  }
  const int64_t chunks = chunk_bytes == 0 ? INT64_MAX : kBytesAtATime / chunk_bytes.value();
  return std::clamp<int64_t>(chunks, threads, limits::kAxisSize / rows) * rows;
}

}  // namespace

std::optional<Failure> run_to_file(const Compiled& compiled, const std::vector<StoredArray>& inputs,
                                   const std::filesystem::path& output, uint64_t seed, int threads,
                                   const ShowProgress& show) {
  const loops::Program& program = compiled.program;
  const AxisSizes sizes = sizes_of_arrays(compiled.graph, inputs);
  const std::optional<BatchSplit> split = BatchSplit::of(program);
  const int64_t rows = split ? sizes.at(split->axis().text()) : 1;
  const int64_t step = split ? rows_at_a_time(program, *split, sizes, threads) : 1;

  NpzWriter writer(output);
  for (const loops::Port& port : split ? program.outputs : std::vector<loops::Port>())
    writer.declare(port.name, port.type.dtype, extents_of(port.type.shape, sizes));
  std::vector<Tensor> tensors(inputs.size());
  std::map<size_t, std::function<Tensor(int64_t)>> streams;
  const auto feed = [&](size_t i, const Tensor& array) {
    tensors[i] = converted_input(program.inputs[i].name, array, program.inputs[i].type.dtype);
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (rows > step && split->cuts(program.inputs[i])) {
      streams[i] = inputs[i].rows(output.parent_path());
    } else {
      feed(i, inputs[i].read());
    }
  }

  Runner runner(compiled, seed, threads);
  for (int64_t done = 0; done == 0 || done < rows; done += step) {
    show(done, rows, split ? "rows" : "running");
    for (const auto& [i, next_rows] : streams) feed(i, next_rows(std::min(step, rows - done)));
    const Runner::Result result = runner.run(tensors);
    if (std::optional<Failure> failure = result.failure) {
      if (failure->row >= 0) failure->row += done;
      return failure;
    }
    for (size_t i = 0; i < result.outputs.size(); ++i) {
      const auto first = std::ranges::find(program.outputs, program.outputs[i].name, &loops::Port::name);
      if (&*first == &program.outputs[i])
        split ? writer.append(first->name, result.outputs[i]) : writer.add(first->name, result.outputs[i]);
    }
  }
  show(rows, rows, "writing");
  writer.commit();
  return std::nullopt;
}

}  // namespace ingot
