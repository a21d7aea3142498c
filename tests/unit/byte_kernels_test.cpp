// The kernels of quantised layers.
#include <csignal>

#include "exact_kernels.h"
#include "ir/ops.h"

namespace ingot {
namespace {

TEST(ByteKernels, ByteProductsDoNotSaturate) {
  for (const auto& [features, units] : {std::pair{4, 1}, {8, 5}, {64, 37}, {132, 128}, {640, 2}}) {
    const Tensor weights = any_integers(DType::I8, {units, features});
    const Graph graph = graph_of({DType::U8, {Dim::axis("batch"), features}}, [&](Value x) {
      return contract(x, {0, 1}, constant(weights), {2, 1}, {0, 2});
    });
    expect_exact_on_every_cpu(
        graph, {any_integers(DType::U8, {1, features}), any_integers(DType::U8, {23, features})},
        [&](const Compiled& compiled) {
          EXPECT_TRUE(compiled.program.any_kernel(&loops::Kernel::byte_dots));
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
  EXPECT_TRUE(compiled.program.any_kernel([&](const loops::Kernel& kernel) {
    return amx_nest(compiled.program.with_vectors(kernel)).has_value();
  }));
}

TEST(ByteKernels, AmxLayersAreExactAtEveryHeightAndWidth) {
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

TEST(ByteKernels, AmxConvolutionsAreExact) {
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

TEST(ByteKernels, AmxSumsAreFinishedInAnyWay) {
  const std::vector<std::function<Value(Value, Value)>> endings{
      [](Value sums, Value) { return sums; },
      [](Value sums, Value) { return cast(sums, DType::F32) * 0.5; },
      [](Value sums, Value x) { return rescaled(sums + (cast(x, DType::I32) << 9), 64, true); },
      [](Value sums, Value) { return transpose(rescaled(sums, 64, false), {0, 1, 3, 2}); },
      [](Value sums, Value) { return sums + constant(any_integers(DType::I32, {2, 19, 1})); },
      [](Value sums, Value) { return reduce(ScalarOp::Max, rescaled(sums, 64, true), {2}); },
  };
  for (const auto& ending : endings) {
    const Graph graph = graph_of({DType::U8, {Dim::axis("batch"), 2, 19, 64}}, [&](Value x) {
      const Value for_each_group = constant(any_integers(DType::I8, {2, 64, 64}));
      return ending(contract(x, {0, 1, 2, 3}, for_each_group, {1, 3, 4}, {0, 1, 2, 4}), x);
    });
    expect_exact_on_every_cpu(
        graph, {any_integers(DType::U8, {1, 2, 19, 64}), any_integers(DType::U8, {5, 2, 19, 64})},
        expect_amx_kernel);
  }
}

// Linux refuses AMX to a process whose signal stack could not hold its registers.
TEST(ByteKernels, ByteLayersDoWithoutAmxWhereItIsRefused) {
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

TEST(ByteKernels, AmxIsCompiledOnlyWhereItIsWantedAndOfUse) {
  const auto has_amx = [](int64_t rows, const std::string& triple, bool avoids) {
    const CompileOptions options{.target = make_target(triple, {"x86-64-v4"}), .avoids_amx = avoids};
    return compile(byte_layer(rows, 64, 64, false), options).manifest.find("amx") != std::string::npos;
  };
  EXPECT_TRUE(has_amx(16, "x86_64-linux-gnu", false));
  EXPECT_FALSE(has_amx(16, "x86_64-linux-gnu", true));
  EXPECT_FALSE(has_amx(1, "x86_64-linux-gnu", false));
  EXPECT_FALSE(has_amx(16, "x86_64-unknown-freebsd", false));
}

TEST(ByteKernels, AQuantisedLayerStoresBytesForItsPool) {
  const Graph graph = graph_of({DType::U8, {64, 4, 16}}, [](Value x) {
    const Value sums =
        contract(x, {0, 1, 2}, constant(any_integers(DType::I8, {16, 100})), {2, 3}, {0, 1, 3});
    return reduce(ScalarOp::Max, rescaled(sums, 100, true), {1});
  });
  expect_exact_on_every_cpu(graph, {any_integers(DType::U8, {64, 4, 16})}, [](const Compiled& compiled) {
    EXPECT_LE(compiled.program.scratch_bytes.value(), 64 * 4 * 100);
  });
}

TEST(ByteKernels, WholeVectorsOfBytesStayInBounds) {
  const Graph graph =
      graph_of({DType::I8, {Dim::axis("batch"), 7}}, [](Value x) { return cast(x, DType::U8) ^ 128; });
  std::vector<Tensor> inputs;
  for (const int64_t rows : {1, 2, 5, 9, 10, 37, 64}) inputs.push_back(any_integers(DType::I8, {rows, 7}));
  expect_exact_on_every_cpu(graph, inputs, [](const Compiled&) {});
}

}  // namespace
}  // namespace ingot
