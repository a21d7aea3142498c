// The passes that move work across gathers, and those that make indexing plainer.
#include <gtest/gtest.h>

#include "loops/rows.h"
#include "ops/checks.h"
#include "pass_checks.h"

namespace ingot {
namespace {

Value as_ids(Value x) { return cast(x * 3, DType::I32); }

Value encoded(Value ids, int64_t depth, int64_t first = 0) {
  return cast(equal(expand_dims(ids, -1), iota(DType::I32, depth) + first), DType::F32);
}

double multiply_adds(const Graph& graph) {
  double total = 0;
  for_each_node(graph.body, [&](const Node& node) {
    if (const auto* op = node.as<Contract>()) {
      const Shape extents = op->label_extents(node.operands[0].shape(), node.operands[1].shape());
      total += static_cast<double>(product(extents).evaluate({{"batch", 1}}));
    }
  });
  return total;
}

bool rows_are_independent(const Graph& graph) { return loops::prove_rows(graph).value().mixer == nullptr; }

TEST(Tables, OneHotTimesWeightsIsALookup) {
  const Graph graph =
      graph_over({kRows, 3}, [](Value x) { return tanh(dense(encoded(as_ids(x), 9), 6) + varied({6})); });
  EXPECT_EQ(work_in(optimised(graph, Tensor::from_reals(DType::F32, {2, 3}, {-1, 0, 2.7, 3, 3.4, 1e6}))),
            "mul cast less select gather");
}

TEST(Tables, OtherEncodingsAndInfiniteWeightsKeepTheirProduct) {
  const auto work = [](const std::function<Value(Value)>& model) {
    return multiply_adds(optimised(graph_over({kRows}, model)));
  };
  EXPECT_EQ(work([](Value x) { return dense(encoded(as_ids(x), 9, 1), 6); }), 54);
  EXPECT_EQ(work([](Value x) {
              return dense(select(encoded(as_ids(x), 9).operand(0), scalar(DType::F32, 1), 0.5), 6);
            }),
            54);
  EXPECT_EQ(work([](Value x) {
              const Value weights = select(varied({9, 6}) > 1.2, HUGE_VAL, varied({9, 6}));
              return contract(encoded(as_ids(x), 9), {0, 2}, weights, {2, 1}, {0, 1});
            }),
            54);
}

TEST(Tables, ALayerJoinsItsEmbeddingUnlessTheTableWouldGrowLarge) {
  const auto work = [](int64_t rows, int64_t width, int64_t units) {
    return multiply_adds(optimised(graph_over(
        {kRows}, [&](Value x) { return dense(gather(varied({rows, width}), {as_ids(x)}, 0), units); })));
  };
  EXPECT_EQ(work(20, 8, 32), 0);
  EXPECT_EQ(work(2000, 32, 16), 0);
  EXPECT_EQ(work(2000, 8, 32), 8 * 32);
}

TEST(Tables, EmbeddingsLeaveAConcatenation) {
  const auto model = [](Value x) {
    const auto embedded = [&](int i) { return gather(varied({4, 8}, i + 1), {as_ids(take(x, 2, i))}, 0); };
    return dense(reshape(concat({embedded(0), x, embedded(1), tanh(x)}, 2), {kRows * 7, 22}), 10);
  };
  EXPECT_EQ(multiply_adds(optimised(graph_over({kRows, 7, 3}, model))), 7 * 6 * 10);
}

TEST(Tables, OnlyWhatIsTheSameForEveryIndexJoinsATable) {
  const auto work = [](const std::function<Value(Value, Value)>& then) {
    return work_left(
        graph_over({kRows, 4}, [&](Value x) { return then(gather(varied({5, 4}), {as_ids(x)}, 0), x); }));
  };
  EXPECT_EQ(work([](Value rows, Value) { return rows * erf(rows + varied({4})); }), "mul cast gather");
  EXPECT_EQ(work([](Value rows, Value) { return exp(transpose(rows, {1, 0, 2})); }), "mul cast gather");
  EXPECT_EQ(work([](Value rows, Value) { return rows + varied({4, 1}); }), "mul cast gather add");
  EXPECT_EQ(work([](Value rows, Value) { return transpose(rows, {0, 2, 1}) + varied({4}); }),
            "mul cast gather add");
  EXPECT_EQ(work([](Value rows, Value) { return reverse(rows, 2) + varied({4}); }), "mul cast gather add");
  EXPECT_EQ(work([](Value rows, Value) { return rows + reverse(rows, 1); }), "mul cast gather add");
}

// Each point's neighbours, as PyTorch exports them: [batch, features, points] to [batch, features, points,
// 4].
Value neighbours(Value x, int64_t shift = 0) {
  const Dim points = x.dim(2);
  const Value distances = cast(contract(x, {0, 3, 1}, x, {0, 3, 2}, {0, 1, 2}) * 1000, DType::I32);
  const Value local = cast(top_k_positions(distances, 4), DType::I64) + shift;
  const Value size = size_scalar(kRows * points, DType::I64);
  const Value flat = flatten(local + positions_along(local.shape(), 0, DType::I64) * points.value());
  const Value index = checked_index(select(flat < 0, flat + size, flat), kRows * points);
  const Value rows = reshape(transpose(x, {1, 0, 2}), {x.dim(1), kRows * points});
  return transpose(reshape(gather(rows, {index}, 1), {x.dim(1), kRows, points, 4}), {1, 0, 2, 3});
}

TEST(Indexing, AGatherFromFlattenedRowsIsBatchedIfItStaysInItsRow) {
  for (const int64_t shift : {-1, 0, 1}) {
    const Graph graph = optimised(graph_over({kRows, 3, 7}, [&](Value x) { return neighbours(x, shift); }));
    EXPECT_EQ(rows_are_independent(graph), shift == 0);
    EXPECT_EQ(work_in(graph).find("check") == std::string::npos, shift == 0);
  }
}

TEST(Projection, AnEdgeConvolutionWorksOnPointsUnlessThatCancelsHeavily) {
  const auto work = [](double weight_of_differences) {
    const auto model = [&](Value x) {
      const Value others = neighbours(x);
      const Value centre = broadcast_to(expand_dims(x, -1), others.shape());
      const Value weights = concat({varied({48, 10}), varied({48, 10}, weight_of_differences)}, 0);
      return contract(concat({centre, others - centre}, 1), {0, 4, 2, 3}, weights, {4, 1}, {0, 1, 2, 3});
    };
    return multiply_adds(optimised(graph_over({kRows, 48, 7}, model))) - 48 * 7 * 7;
  };
  EXPECT_EQ(work(2), 2 * 7 * 48 * 10);
  EXPECT_EQ(work(1000), (1 + 4) * 7 * 48 * 10);
}

TEST(Projection, LinearLayersCollapseIfThatIsLessWork) {
  const auto work = [](int64_t hidden, const std::function<Value(Value)>& between) {
    return multiply_adds(optimised(
        graph_over({kRows, 12}, [&](Value x) { return dense(between(dense(x, hidden, 0.7)), 20, 2); })));
  };
  EXPECT_EQ(work(40, [](Value h) { return h + varied({40}); }), 12 * 20);
  EXPECT_EQ(work(40, [](Value h) { return h + varied({40}, 500); }), 32 * 40);
  EXPECT_EQ(work(40, [](Value h) { return tanh(h); }), 32 * 40);
  EXPECT_EQ(work(4, [](Value h) { return h; }), 32 * 4);
}

TEST(Projection, LayersOfOneSignPassInfinityOn) {
  const auto model = [](Value x) {
    const Value hidden = contract(x, {0, 2}, abs(varied({12, 40}, 0.7)), {2, 1}, {0, 1});
    return contract(hidden, {0, 2}, abs(varied({40, 20})), {2, 1}, {0, 1});
  };
  EXPECT_EQ(work_left(graph_over({kRows, 12}, model)), "contract contract");
}

Value index_list(const std::vector<int64_t>& values) {
  return constant(Tensor::from_integers(DType::I64, {std::ssize(values)}, values));
}

TEST(Indexing, ARangeOverTheBatchIsABatchAxis) {
  for (const bool reversed : {false, true}) {
    const Graph graph = optimised(graph_over({kRows, 6}, [&](Value x) {
      const Value rows = positions_along(x.shape(), 0);
      const Values indices{reversed ? reverse(rows, 0) : rows, as_ids(x)};
      return scatter(x, gather(x, indices, 0), indices, ScalarOp::Add);
    }));
    EXPECT_EQ(rows_are_independent(graph), !reversed);
  }
}

TEST(Indexing, AConstantScatterThatFillsMostOfItsResultIsAGather) {
  const auto work = [](const std::vector<int64_t>& i, const std::vector<int64_t>& j, double second_factor) {
    return work_left(graph_over({kRows, std::ssize(i)}, [&](Value x) {
      const Value rows = positions_along(x.shape(), 0, DType::I64);
      const Value lower =
          scatter(full({DType::F32, {kRows, 3, 3}}, 7), x, {rows, index_list(i), index_list(j)}, {});
      return scatter(lower, x * second_factor, {rows, index_list(j), index_list(i)}, {});
    }));
  };
  EXPECT_EQ(work({0, 1, 1, 2, 2, 2}, {0, 0, 1, 0, 1, 2}, 1), "gather");
  // With an entry written twice, one out of range, and a diagonal left alone.
  EXPECT_EQ(work({1, 2, 2, 1, 3}, {0, 0, 1, 0, 1}, 1), "gather select");
  EXPECT_EQ(work({1, 2, 2}, {0, 0, 1}, 2), "scatter mul scatter");
}

}  // namespace
}  // namespace ingot
