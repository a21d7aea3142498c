// Kernels that random graphs reach too seldom.
#include <gtest/gtest.h>

#include <csignal>
#include <random>

#include "codegen/amx.h"
#include "codegen/folded_tail.h"
#include "codegen/next_tile.h"
#include "driver/accuracy.h"
#include "driver/feeding.h"
#include "guarded_call.h"
#include "ir/builder.h"
#include "ir/ops.h"
#include "ir/rewrite.h"

namespace ingot {
namespace {

Tensor any_integers(DType dtype, const Extents& shape, uint64_t mask = ~uint64_t{0}) {
  std::mt19937_64 random(product(shape));
  Tensor tensor(dtype, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_integer(i, static_cast<int64_t>(random() & mask));
  return tensor;
}

Graph graph_of(const Type& type, const std::function<Value(Value)>& compute) {
  Builder builder;
  const Value x = builder.add_parameter(type, "x");
  const Value y = compute(x);
  return builder.finish({x}, {y}, {"y"});
}

void expect_exact_on_every_cpu(const Graph& graph, const std::vector<Tensor>& inputs,
                               const std::function<void(const Compiled&)>& inspect) {
  for (const Cpu* cpu : joined(host_cpus(), std::vector<const Cpu*>{nullptr})) {
    // The best level is taken twice, the second time with AMX.
    const Compiled compiled = compile(
        with_outputs(graph, graph.outputs()),
        {.target = make_target("", {cpu ? std::string(cpu->name) : "native"}), .avoids_amx = cpu != nullptr});
    inspect(compiled);
    for (const Tensor& input : inputs) {
      const Difference error = difference(call_guarded(compiled, {input}, true).outputs[0],
                                          evaluate(graph, {input}, {}).outputs[0]);
      EXPECT_EQ(error.relative, 0) << (cpu ? cpu->name : "native") << " on "
                                   << to_string(shape_of(input.shape())) << ": " << error.text();
    }
  }
}

TEST(Kernels, ByteProductsDoNotSaturate) {
  for (const auto& [features, units] : {std::pair{4, 1}, {8, 5}, {64, 37}, {132, 128}, {640, 2}}) {
    const Tensor weights = any_integers(DType::I8, {units, features});
    const Graph graph = graph_of({DType::U8, {Dim::axis("batch"), features}}, [&](Value x) {
      return contract(x, {0, 1}, constant(weights), {2, 1}, {0, 2});
    });
    expect_exact_on_every_cpu(
        graph, {any_integers(DType::U8, {1, features}), any_integers(DType::U8, {23, features})},
        [&](const Compiled& compiled) {
          EXPECT_TRUE(compiled.program.any_kernel(&plan::Kernel::byte_dots));
          EXPECT_LE(compiled.program.weights.bytes(), 2 * weights.bytes() + 64);
        });
  }
}

// As a quantised layer ends, with a bias and a factor for each column.
Value rescaled(Value sums, int64_t columns, bool per_column) {
  const auto column = [&](uint64_t mask) { return constant(any_integers(DType::I32, {columns}, mask)); };
  const auto number = [](int64_t value) { return constant(Tensor::from_integers(DType::I32, {}, {value})); };
  const Value factor = per_column ? column(0x3fffffff) : number(1234567891);
  const Value high = elementwise(ScalarOp::MulAddHigh, {sums + column(0xfff), factor, number(-77)});
  return cast(maximum(minimum((high + 9001) >> 7, 255), 0), DType::U8);
}

Graph byte_layer(const Dim& rows, int64_t features, int64_t columns, bool per_column) {
  return graph_of({DType::U8, {rows, features}}, [&](Value x) {
    const Value weights = constant(any_integers(DType::I8, {columns, features}));
    return rescaled(contract(x, {0, 1}, weights, {2, 1}, {0, 2}), columns, per_column);
  });
}

void expect_amx_kernel(const Compiled& compiled) {
  EXPECT_TRUE(compiled.program.any_kernel(codegen::suits_amx));
}

TEST(Kernels, AmxLayersAreExactAtEveryHeightAndWidth) {
  for (const auto& [features, columns] : {std::pair{16, 9}, {100, 64}, {128, 150}, {640, 48}}) {
    std::vector<Tensor> inputs;
    for (const int64_t rows : {0, 2, 15, 16, 17, 33, 49, 64, 67})
      inputs.push_back(any_integers(DType::U8, {rows, features}));
    for (const bool per_column : {false, true})
      expect_exact_on_every_cpu(byte_layer(Dim::axis("batch"), features, columns, per_column), inputs,
                                expect_amx_kernel);
    expect_exact_on_every_cpu(byte_layer(17, features, columns, false), {inputs[4]}, expect_amx_kernel);
  }
}

TEST(Kernels, AmxConvolutionsAreExact) {
  for (const auto& [channels, step] : {std::pair{16, 1}, {20, 2}, {6, 1}}) {
    constexpr int kTaps = 4;
    const Graph graph = graph_of({DType::U8, {Dim::axis("batch"), 7, 45, channels}}, [&](Value x) {
      View windows{.starts = {0, 0, 0, 0}};
      windows.axes = {{x.dim(0), 0}, {6, 1}, {21, 2, step}, {2, 1}, {kTaps, 2}, {channels, 3}};
      const Value weights = constant(any_integers(DType::I8, {2, kTaps, channels, 70}));
      return rescaled(contract(view(x, windows), {0, 1, 2, 3, 4, 5}, weights, {3, 4, 5, 6}, {0, 1, 2, 6}), 70,
                      true);
    });
    expect_exact_on_every_cpu(
        graph, {any_integers(DType::U8, {1, 7, 45, channels}), any_integers(DType::U8, {3, 7, 45, channels})},
        expect_amx_kernel);
  }
}

// Linux refuses AMX to a process whose signal stack could not hold its registers.
TEST(Kernels, ByteLayersDoWithoutAmxWhereItIsRefused) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process, which has not been given it yet.
  const auto run = [] {
    static std::array<char, 8192> memory;
    const stack_t small{.ss_sp = memory.data(), .ss_size = memory.size()};
    ASSERT_EQ(sigaltstack(&small, nullptr), 0);
    expect_exact_on_every_cpu(byte_layer(16, 64, 64, false), {any_integers(DType::U8, {16, 64})},
                              expect_amx_kernel);
    std::_Exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "");
}

TEST(Kernels, AmxIsCompiledOnlyWhereItIsWantedAndOfUse) {
  const auto has_amx = [](int64_t rows, const std::string& triple, bool avoids) {
    const CompileOptions options{.target = make_target(triple, {"x86-64-v4"}), .avoids_amx = avoids};
    return compile(byte_layer(rows, 64, 64, false), options).manifest.find("amx") != std::string::npos;
  };
  EXPECT_TRUE(has_amx(16, "x86_64-linux-gnu", false));
  EXPECT_FALSE(has_amx(16, "x86_64-linux-gnu", true));
  EXPECT_FALSE(has_amx(1, "x86_64-linux-gnu", false));
  EXPECT_FALSE(has_amx(16, "x86_64-unknown-freebsd", false));
}

// Small whole numbers, whose sums are exact in any order.
Tensor small_floats(const Extents& shape) { return any_integers(DType::I32, shape, 7).cast(DType::F32); }

bool folds_a_tail_with_avx512(const Compiled& compiled) {
  const Cpu& cpu = *make_target("x86_64-linux-gnu", {"x86-64-v4"}).cpus[0];
  bool folds = false;
  plan::for_each_step(compiled.program.tiling.value().full.value().steps, [&](const plan::Step& step) {
    const auto* kernel = std::get_if<plan::Kernel>(&step);
    folds |= kernel && codegen::tiles_for_tail(*kernel, cpu, codegen::choose_tiles(*kernel, cpu, false));
  });
  return folds;
}

TEST(Kernels, FoldedTailsAreExactAndKeepAnInfinityInItsRow) {
  for (const auto& [features, units] :
       {std::pair{33, 16}, {50, 50}, {61, 24}, {47, 33}, {99, 100}, {129, 104}, {86, 207}}) {
    const Graph graph = graph_of({DType::F32, {Dim::axis("batch"), features}}, [&](Value x) {
      const Value sums = contract(x, {0, 1}, constant(small_floats({features, units})), {1, 2}, {0, 2});
      return sums + constant(small_floats({units}));
    });
    Tensor wild = small_floats({23, features});
    wild.set_real(int64_t{5} * features, HUGE_VAL);
    expect_exact_on_every_cpu(
        graph, {small_floats({2, features}), wild, small_floats({64, features})},
        [&](const Compiled& compiled) { EXPECT_TRUE(folds_a_tail_with_avx512(compiled)) << units; });
  }
}

TEST(Kernels, ABatchLargerThanTheCacheIsRight) {
  const Graph graph = graph_of({DType::F32, {Dim::axis("batch"), 300}}, [&](Value x) {
    return contract(x, {0, 1}, constant(small_floats({300, 32})), {1, 2}, {0, 2});
  });
  expect_exact_on_every_cpu(graph, {small_floats({1001, 300})}, [](const Compiled& compiled) {
    EXPECT_TRUE(
        codegen::NextTile(compiled.program).is_fetched_by(compiled.program.tiling.value().full.value()));
  });
}

TEST(Kernels, TopKKeepsTiesInOrderInShortAndLongRows) {
  const Dim length = Dim::axis("n", 1);
  for (const DType dtype : {DType::I32, DType::I64}) {
    std::vector<Tensor> inputs;
    for (const int64_t size : {1, 2, 16, 17, 255, 256, 257, 3000})
      inputs.push_back(any_integers(dtype, {3, size}, 0x800000008000003f));
    for (const Dim& k : {Dim(1), min(length, 20), length}) {
      expect_exact_on_every_cpu(
          graph_of({dtype, {3, length}}, [&](Value x) { return top_k_positions(x, k); }), inputs,
          [](const Compiled&) {});
    }
  }
}

// Such a chain takes the paths that bound compile time: shared kernels, called maths, and split routines.
TEST(Kernels, ALongChainIsRightAndItsCodeIsShared) {
  const auto chain = [](int layers) {
    return graph_of({DType::F32, {Dim::axis("batch"), 19}}, [&](Value x) {
      for (int i = 0; i < layers; ++i) x = tanh(x - sum(x, {1}, true) * (0.01 + i * 1e-5));
      for (int i = 0; i < 100; ++i) x = x + (i % 2 ? sin(x) : tanh(x)) * (0.02 + i * 1e-4);
      return x;
    });
  };
  const Graph graph = chain(200);
  const std::vector<Tensor> inputs = make_up_inputs(graph, 5);
  for (const Cpu* cpu : host_cpus()) {
    const CompileOptions options{.target = make_target("", {std::string(cpu->name)})};
    const Compiled compiled = compile(chain(200), options);
    const Difference error = difference(call_guarded(compiled, inputs, true).outputs[0],
                                        evaluate(graph, inputs, {}, {.float64 = true}).outputs[0]);
    EXPECT_TRUE(error.within(1e-4)) << error.text();
    EXPECT_LT(compiled.code.object.bytes().size(),
              compile(chain(100), options).code.object.bytes().size() + 100 * 500);
  }
}

TEST(Kernels, AConvolutionNeedsNoMemoryForItsWindows) {
  const Graph graph = graph_of({DType::I32, {40, 40, 8}}, [](Value x) {
    const View windows{{{36, 0}, {36, 1}, {5, 0}, {5, 1}, {8, 2}}, {0, 0, 0}};
    return contract(view(x, windows), {0, 1, 2, 3, 4}, constant(any_integers(DType::I32, {5, 5, 8, 24})),
                    {2, 3, 4, 5}, {0, 1, 5});
  });
  expect_exact_on_every_cpu(graph, {any_integers(DType::I32, {40, 40, 8})},
                            [](const Compiled& compiled) { EXPECT_EQ(compiled.program.scratch_bytes, 0); });
}

}  // namespace
}  // namespace ingot
