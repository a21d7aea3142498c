// Kernels that random graphs reach too seldom.
#include "exact_kernels.h"
#include "ir/ops.h"
#include "tools/feeding.h"

namespace ingot {
namespace {

TEST(Kernels, AClampIsDroppedOnlyIfNoValueCanReachIt) {
  // In int16, 255 << 7 fits and 255 << 8 wraps below 0.
  for (const auto& [shift, needed] : {std::pair{7, false}, {8, true}}) {
    const Graph graph =
        graph_of({DType::U8, {1000}}, [&](Value x) { return maximum(cast(x, DType::I16) << shift, 0); });
    expect_exact_on_every_cpu(graph, {any_integers(DType::U8, {1000})}, [&](const Compiled& compiled) {
      EXPECT_EQ(to_string(compiled.program).find("max(") != std::string::npos, needed);
    });
  }
}

// Small whole numbers, whose sums are exact in any order.
Tensor small_floats(const Extents& shape) { return any_integers(DType::I32, shape, 7).cast(DType::F32); }

bool any_tiles(const Compiled& compiled, const std::string& level, bool reproducible,
               const std::function<bool(const cpu::Tiles&)>& test) {
  const cpu::Schedule schedule =
      make_schedule(compiled.program, {make_target("x86_64-linux-gnu", {level}), reproducible});
  return std::ranges::any_of(schedule.functions, [&](const cpu::Function& function) {
    return std::ranges::any_of(std::get<std::vector<cpu::Nest>>(function.body), test, &cpu::Nest::tiles);
  });
}

bool folds_a_tail_with_avx512(const Compiled& compiled) {
  return any_tiles(compiled, "x86-64-v4", false,
                   [](const cpu::Tiles& tiles) { return tiles.folded_steps > 1; });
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

bool doubles_chains_with_avx2(const Compiled& compiled, bool reproducible) {
  return any_tiles(compiled, "x86-64-v3", reproducible,
                   [](const cpu::Tiles& tiles) { return tiles.most_doubled > 0; });
}

TEST(Kernels, RowsAndColumnsLeftOverFromTilesAreExact) {
  for (const auto& [features, units] : {std::pair{16, 128}, {64, 56}, {130, 96}, {48, 80}}) {
    const Graph graph = graph_of({DType::F32, {Dim::axis("batch"), features}}, [&](Value x) {
      const Value sums = contract(x, {0, 1}, constant(small_floats({features, units})), {1, 2}, {0, 2});
      return sums + constant(small_floats({units}));
    });
    std::vector<Tensor> batches;
    for (int rows = 1; rows <= 17; ++rows) batches.push_back(small_floats({rows, features}));
    expect_exact_on_every_cpu(graph, batches, [&](const Compiled& compiled) {
      EXPECT_TRUE(doubles_chains_with_avx2(compiled, false)) << units;
      EXPECT_FALSE(doubles_chains_with_avx2(compiled, true)) << units;
    });
  }
}

TEST(Kernels, ABatchLargerThanTheCacheIsRight) {
  const Graph graph = graph_of({DType::F32, {Dim::axis("batch"), 300}}, [&](Value x) {
    return contract(x, {0, 1}, constant(small_floats({300, 32})), {1, 2}, {0, 2});
  });
  expect_exact_on_every_cpu(graph, {small_floats({1001, 300})}, [](const Compiled& compiled) {
    EXPECT_TRUE(std::ranges::any_of(compiled.schedule.functions, &cpu::Function::fetches_next_chunk));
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
    EXPECT_LT(compiled.object.bytes().size(), compile(chain(100), options).object.bytes().size() + 100 * 500);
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
