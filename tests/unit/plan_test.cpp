// Each of the plan's optimisations applies where it should, and leaves the results right.
#include <gtest/gtest.h>

#include "guarded_call.h"
#include "ir/rewrite.h"
#include "loops/repairs.h"
#include "ops/windows.h"
#include "pass_checks.h"
#include "tools/accuracy.h"
#include "tools/feeding.h"

namespace ingot {
namespace {

// The program, after its code for every CPU has been compared with the evaluator.
cpu::Plan checked_program(const Graph& graph, std::vector<Tensor> inputs = {}) {
  if (inputs.empty()) inputs = make_up_inputs(graph, 3);
  const Tensor wanted = evaluate(graph, inputs, {}, {.float64 = true}).outputs[0];
  cpu::Plan program;
  for (const Cpu* cpu : host_cpus()) {
    Compiled compiled =
        compile(with_outputs(graph, graph.outputs()), {.target = make_target("", {std::string(cpu->name)})});
    const Difference error = difference(call_guarded(compiled, inputs, true).outputs[0], wanted);
    EXPECT_TRUE(error.within(2e-5)) << cpu->name << ": " << error.text();
    program = std::move(compiled.program);
  }
  return program;
}

template <class Kind = loops::Kernel>
std::vector<Kind> steps_in(const cpu::Plan& program) {
  std::vector<Kind> found;
  loops::for_each_step((program.chunking ? program.chunking->single : program.once).steps,
                       [&](const loops::Step& step) {
                         if (const auto* wanted = std::get_if<Kind>(&step)) found.push_back(*wanted);
                       });
  return found;
}

// Those that run on ordinary inputs.
int64_t products_in(const cpu::Plan& program) {
  int64_t total = 0;
  for (const loops::Kernel& kernel : steps_in(program)) {
    int64_t products = kernel.is_contraction() && !loops::repair_in(kernel) ? 1 : 0;
    for (int loop = 0; loop < kernel.loop_count(); ++loop) products *= estimate(kernel.extent(loop));
    total += products;
  }
  return total;
}

Value convolved(Value x, Value filter, int first_axis) {
  const int spatial = filter.rank() - 2;
  Windows windows;
  for (int i = 0; i < spatial; ++i)
    windows.push_back(Window{first_axis + i, filter.dim(i)}.same(x.dim(first_axis + i)));
  return convolution(x, {filter, spatial, spatial + 1}, windows);
}

TEST(Plan, KernelsOverTheSameLoopsMerge) {
  const Graph graph = graph_over({40, 50}, [](Value x) {
    const Value gate = sigmoid(x);
    return concat({gate * x, gate + 1}, 0);
  });
  const cpu::Plan program = checked_program(graph);
  EXPECT_EQ(steps_in(program).size(), 1);
  EXPECT_EQ(program.scratch_bytes, 0);
}

TEST(Plan, APieceWithOtherReadersIsNotCopiedIntoItsConcatenation) {
  const Graph graph = graph_over({kRows, 20}, [](Value x) {
    const Value hidden = maximum(dense(x, 48), 0);
    return concat({hidden, dense(hidden, 32, 0.1)}, 1);
  });
  const cpu::Plan program = checked_program(graph);
  EXPECT_EQ(steps_in(program).size(), 2);
  EXPECT_EQ(program.scratch_bytes, 0);
}

TEST(Plan, ChannelFirstLayersFillTheirVectorsWithFeatures) {
  const Graph graph = graph_over({1, 24, 5}, [](Value x) {
    for (const double scale : {0.2, 0.1, 0.15})
      x = maximum(convolved(x, varied({1, x.dim(1).value(), 64}, scale), 2), 0);
    return sum(x, {2});
  });
  const cpu::Plan program = checked_program(graph);
  EXPECT_FALSE(program.any_kernel([&](const loops::Kernel& kernel) {
    const int loop = program.vectors.at(&kernel).vector_loop;
    return loop < 0 || kernel.extent(loop) != 64;
  })) << to_string(program);
}

TEST(Plan, TransposesOfEverySizeAreRight) {
  for (const auto& [rows, columns] : {std::pair{16, 16}, {17, 23}, {64, 5}, {7, 130}})
    checked_program(graph_over({rows, columns}, [](Value x) { return transpose(x, {1, 0}) + 1; }));
}

TEST(Plan, ALongAxisGoesThroughAllLayersInStrips) {
  constexpr int64_t kParticles = 5003;
  const Graph graph = graph_over(
      {1, kParticles, 6}, [](Value x) { return dense(tanh(dense(tanh(dense(x, 48, 0.3)), 32, 0.1)), 2); });
  const cpu::Plan program = checked_program(graph);
  EXPECT_EQ(steps_in<loops::Strips>(program).size(), 1);
  EXPECT_LT(program.scratch_bytes.value(), kParticles * 48 * 4 / 2);
}

TEST(Plan, ScratchHoldsTheLongestStripOfAnyChunk) {
  const Dim rows = Dim::axis(loops::kChunkRows, 2, 32);
  const Dim length = min(ceil_div(rows, ceil_div(rows, 14)), 14);
  for (int64_t count = 2; count <= 32; ++count)
    EXPECT_GE(loops::in_full_chunk(19 * length).value(), 19 * length.evaluate({{loops::kChunkRows, count}}));
}

TEST(Plan, ALoneRowSkipsItsZerosButNotItsNaN) {
  const Graph graph = graph_over({1, 101}, [](Value x) { return dense(maximum(x, 0), 70); });
  std::vector<Tensor> inputs = make_up_inputs(graph, 1);
  EXPECT_TRUE(steps_in(checked_program(graph, inputs)).back().sparse);
  inputs[0].set_real(100, NAN);
  checked_program(graph, inputs);
}

TEST(Plan, ZerosAreNotSkippedWhereAWeightIsInfinite) {
  const Graph graph = graph_over({1, 101}, [](Value x) {
    Tensor weights = constant_of(varied({101, 70})).dense();
    for (int64_t row = 0; row < 101; ++row) weights.set_real(row * 70, HUGE_VAL);
    return contract(maximum(x, 0), {0, 1}, constant(weights), {1, 2}, {0, 2});
  });
  EXPECT_FALSE(steps_in(checked_program(graph)).back().sparse);
}

TEST(Winograd, NeedsFewerProductsAndAtMostFourTimesTheWeights) {
  struct Layer {
    Shape input;
    Extents filter;
    int first_axis;
  };
  for (const Layer& layer :
       {Layer{{1, 18, 21, 32}, {3, 3, 32, 48}, 1}, Layer{{1, 32, 19, 16}, {3, 3, 32, 32}, 2},
        Layer{{1, 203, 48}, {5, 48, 64}, 1}}) {
    const cpu::Plan program = checked_program(graph_over(
        layer.input, [&](Value x) { return convolved(x, varied(layer.filter, 0.1), layer.first_axis); }));
    const int64_t places = product(layer.input).value() / layer.filter.end()[-2];
    EXPECT_LE(products_in(program), places * product(layer.filter) * 2 / 3);
    EXPECT_LE(program.weights.bytes(), 4 * 4 * product(layer.filter) + 4096);
  }
}

TEST(Winograd, TheDirectSumStaysWithItsRepairWhateverReadsIt) {
  const auto layer = [](Value x, double scale) { return convolved(x, varied({3, 3, 32, 32}, scale), 1); };
  const std::function<Value(Value)> models[] = {
      [&](Value x) { return layer(x, 0.1) + layer(x, 0.2); },
      [&](Value x) { return layer(x, 0.1) + dense(x, 32); },
      [&](Value x) { return sum(layer(x, 0.1), {1, 2}); },
      [&](Value x) { return transpose(tanh(layer(x, 0.1)), {0, 3, 1, 2}); },
  };
  for (const auto& model : models) {
    const cpu::Plan program = checked_program(graph_over({kRows, 12, 12, 32}, model));
    EXPECT_TRUE(program.chunking);
    EXPECT_LT(products_in(program), 12 * 12 * 9 * 32 * 32);
  }
}

TEST(Winograd, TakesRunTimeSizes) {
  const Graph graph = graph_over({1, Dim::axis("height", 1), Dim::axis("width", 1), 32},
                                 [](Value x) { return convolved(x, varied({3, 3, 32, 32}, 0.1), 1); });
  for (const auto& [height, width] : {std::pair{1, 1}, {4, 9}, {13, 6}}) {
    const Graph fixed = graph_over({1, height, width, 32}, [](Value x) { return x; });
    EXPECT_GT(checked_program(graph, make_up_inputs(fixed, 1)).weights.bytes(), 2 * 4 * 9 * 32 * 32);
  }
}

TEST(Winograd, LeavesSharedAndInfiniteWeights) {
  const Graph shared = graph_over({1, 20, 20, 32}, [](Value x) {
    const Value filter = varied({3, 3, 32, 32}, 0.05);
    return convolved(tanh(convolved(x, filter, 1)), filter, 1);
  });
  EXPECT_LE(checked_program(shared).weights.bytes(), 4 * 9 * 32 * 32 + 4096);
  const Graph infinite = graph_over({1, 20, 20, 32}, [](Value x) {
    Tensor filter = constant_of(varied({3, 3, 32, 32})).dense();
    filter.set_real(4 * 32 * 32, HUGE_VAL);
    return convolved(x, constant(filter), 1);
  });
  EXPECT_EQ(products_in(checked_program(infinite)), 20 * 20 * 9 * 32 * 32);
}

}  // namespace
}  // namespace ingot
