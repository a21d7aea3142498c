// Each test checks that a pass changes the graph as intended, and that the numbers stay.
#include "passes/passes.h"

#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ir/evaluator.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "ir/verifier.h"
#include "loops/rows.h"
#include "ops/normalization.h"
#include "pass_checks.h"
#include "random_graph.h"
#include "tools/accuracy.h"
#include "tools/feeding.h"

namespace ingot {
namespace {

TEST(Passes, NormalisationAfterALayerFoldsIntoIt) {
  EXPECT_EQ(work_left(graph_over({kRows, 7},
                                 [](Value x) {
                                   return (dense(x, 6, 0.2) + varied({6}) - varied({6}, 2)) / varied({6}, 3) +
                                          varied({6}, 4);
                                 })),
            "contract add");
}

TEST(Passes, ScalesFoldThroughReshapes) {
  const auto per_step = [](Value x) {
    return reshape(dense(reshape(x, {kRows * 3, 7}), 6, 0.7), {kRows, 3, 6});
  };
  EXPECT_EQ(work_left(graph_over({kRows, 3, 7}, [&](Value x) { return per_step(x) * varied({6}); })),
            "contract");
  // This one varies along the rows of the product, where the weights do not.
  EXPECT_EQ(work_left(graph_over({kRows, 3, 7}, [&](Value x) { return per_step(x) * varied({3, 1}); })),
            "contract mul");
}

TEST(Passes, NormalisationAheadOfALayerFoldsUnlessItCancelsHeavily) {
  EXPECT_EQ(
      work_left(graph_over(
          {kRows, 7}, [](Value x) { return dense(x * varied({7}, 0.7) + varied({7}, 2), 6) + varied({6}); })),
      "contract add");
  EXPECT_EQ(work_left(graph_over({kRows, 7},
                                 [](Value x) { return dense(x * varied({7}, 0.7) + varied({7}, 5000), 6); })),
            "mul add contract");
}

TEST(Passes, AScaleStaysApartOnlyAheadOfAStep) {
  const auto folds = [](const std::function<Value(Value)>& then) {
    const Graph graph = graph_over({kRows, 7}, [&](Value x) { return then(dense(x, 6, 0.7) / 13); });
    return !work_in(after_passes(graph)).starts_with("contract div");
  };
  EXPECT_FALSE(folds([](Value y) { return cast(y, DType::U8); }));
  EXPECT_FALSE(folds([](Value y) { return floor(sum(maximum(y, 0), {1})); }));
  EXPECT_FALSE(folds([](Value y) { return tanh(y) > 0; }));
  EXPECT_FALSE(folds([](Value y) { return dense(tanh(y), 4) > 0; }));
  EXPECT_FALSE(folds([](Value y) { return select(y > 1, y, 0); }));
  EXPECT_FALSE(folds([](Value y) { return 1 / y; }));
  EXPECT_FALSE(
      folds([](Value y) { return floor(contract(y, {0, 1}, full({DType::F32, {6}}, 2), {1}, {0})); }));
  EXPECT_FALSE(folds([](Value y) {
    return repeat(3, {y, zeros(y.type())},
                  [](Value, const Values& now) { return Values{now[0] + now[1], floor(now[0])}; })[1];
  }));

  EXPECT_TRUE(folds([](Value y) { return select(y > 0, y, y * varied({6})); }));
  EXPECT_TRUE(folds([](Value y) { return select(y < 0, expm1(minimum(y, 0)) * 2, y); }));
  EXPECT_TRUE(folds([](Value y) { return select(equal(y, y), y, 0); }));
  EXPECT_TRUE(folds([](Value y) { return y / sqrt(sum(y * y, {1}, true) + 1e-5); }));
  EXPECT_TRUE(folds([](Value y) { return exp(y) / sum(exp(y), {1}, true); }));
  EXPECT_TRUE(folds([](Value y) { return dense(tanh(y), 4) + varied({4}) > 0; }));
}

TEST(Passes, RoundingByALargeShiftSurvives) {
  EXPECT_EQ(work_left(graph_over({kRows, 7}, [](Value x) { return dense(x, 6) + 12582912.0 - 12582912.0; })),
            "contract add sub");
}

TEST(Passes, ALeakyRectifierNeedsNoNegation) {
  const auto leaky = [](Value x) { return maximum(x, 0) + varied({7}) * maximum(-x, 0); };
  EXPECT_EQ(work_left(graph_over({kRows, 7}, leaky)).find("neg"), std::string::npos);
}

TEST(Passes, ASharedProductIsNotComputedTwice) {
  const auto reused = [](Value x) {
    const Value product = dense(x, 6, 0.7);
    return maximum(product * varied({6}), product);
  };
  EXPECT_EQ(work_left(graph_over({kRows, 7}, reused)), "contract mul max");
}

TEST(Passes, ConstantsSizesAndRepeatsFold) {
  const auto model = [](Value x) {
    const Value shape = size_vector(x.shape(), DType::I32);
    const Value flat = reshape(
        x,
        dims_of(concat({slice(shape, 0, 0, 1), reduce(ScalarOp::Mul, slice(shape, 0, 1, 2), {0}, true)}, 0)));
    exp(flat);
    const Value first = tanh(flat) * sqrt(scalar(DType::F32, 1));
    return first + pow(tanh(flat), 2);
  };
  EXPECT_EQ(work_left(graph_over({kRows, 3, 7}, model)), "tanh mul add");
}

TEST(Passes, AttentionOverNoKeysGivesZeros) {
  const Graph graph = after_passes(graph_over(
      {2, Dim::axis("keys")}, [](Value x) { return contract(softmax(x, 1), {0, 2}, x, {1, 2}, {0, 1}); }));
  EXPECT_EQ(evaluate(graph, {Tensor(DType::F32, {2, 0})}, {}).outputs[0].reals(), std::vector<double>(4));
}

TEST(Passes, AConstantBesideARunTimeSizeWrapsInACast) {
  const Graph graph = graph_over(
      {kRows}, [](Value) { return cast(size_vector({kRows, INT64_MAX}, DType::I32), DType::I64); });
  EXPECT_EQ(evaluate(graph, {Tensor(DType::F32, {5})}, {}).outputs[0].integers(), (Extents{5, -1}));
}

TEST(Passes, ASumOfZerosIsNotComputed) {
  const auto work = [](ScalarOp op, double fill) {
    return work_left(
        graph_over({kRows, 7}, [&](Value x) { return x * reduce(op, full(x.type(), fill), {0}); }));
  };
  EXPECT_EQ(work(ScalarOp::Add, 0), "mul");
  EXPECT_EQ(work(ScalarOp::Add, 2), "reduce mul");
}

TEST(Passes, UnusedLoopVariablesGo) {
  const auto model = [](Value x) {
    return repeat(3, {x, x}, [](Value, const Values& now) { return Values{tanh(now[0]), exp(now[1])}; })[0];
  };
  EXPECT_EQ(work_left(graph_over({kRows, 7}, model)), "loop{tanh add less}");
}

// Without code generation, many more graphs fit in the time. INGOT_SEED chooses others.
TEST(Passes, KeepTheResultsOfRandomGraphs) {
  const char* setting = std::getenv("INGOT_SEED");
  const unsigned first = setting ? std::stoul(setting) : 1000;
  for (unsigned seed = first; seed < first + 500; ++seed) {
    SCOPED_TRACE("INGOT_SEED=" + std::to_string(seed));
    const Graph before = random_graph(seed);
    const Graph after = after_passes(before);
    std::mt19937 random(seed);
    const std::vector<Tensor> inputs = random_inputs(before, {{"batch", seed % 4}, {"n", seed % 7}}, random);
    const Evaluated wanted = evaluate(before, inputs, initial_variables(before, 0));
    const Evaluated found = evaluate(after, inputs, initial_variables(after, 0));
    for (size_t i = 0; i < wanted.outputs.size(); ++i) {
      const Difference error = difference(found.outputs[i], wanted.outputs[i]);
      EXPECT_TRUE(error.within(1e-6)) << error.text();
    }
  }
}

TEST(Verifier, FindsAWrongTypeAndAUseBeforeItsDefinition) {
  Graph graph = graph_over({3}, [](Value x) { return exp(tanh(x)); });
  verify(graph);
  std::swap(graph.body.nodes[1], graph.body.nodes[2]);
  EXPECT_THROW(verify(graph), InternalError);
  std::swap(graph.body.nodes[1], graph.body.nodes[2]);
  graph.nodes.back().types[0].shape = {4};
  EXPECT_THROW(verify(graph), InternalError);
}

TEST(Rows, AreIndependentOnlyIfNoOpMixesThem) {
  const auto independent = [](const std::function<Value(Value)>& compute) {
    return loops::prove_rows(graph_over({kRows, 6}, compute)).value().mixer == nullptr;
  };
  EXPECT_TRUE(independent([](Value x) { return x - sum(x, {1}, true); }));
  EXPECT_TRUE(independent([](Value x) { return reshape(tanh(reshape(x, {kRows * 2, 3})), {kRows, 6}); }));
  EXPECT_TRUE(independent([](Value x) { return reshape(tanh(flatten(transpose(x, {1, 0}))), {6, kRows}); }));
  EXPECT_FALSE(independent([](Value x) { return x - sum(x, {0}, true); }));
  EXPECT_FALSE(independent([](Value x) { return reverse(x, 0); }));
  EXPECT_FALSE(independent([](Value x) { return scan(ScalarOp::Add, x, 0); }));
  EXPECT_FALSE(independent([](Value x) { return reshape(x, {6, kRows}); }));
  EXPECT_FALSE(independent([](Value x) { return flatten(x) + flatten(transpose(x, {1, 0})); }));
  EXPECT_FALSE(independent([](Value x) { return contract(x, {0, 2}, x, {1, 2}, {0, 1}); }));
  EXPECT_FALSE(independent([](Value x) { return gather(x, {cast(x, DType::I32)}, 0); }));
}

// Stands in for a compiler that gets one op wrong.
TEST(Accuracy, AWrongKernelIsACompilerFaultAtItsNode) {
  const Graph graph = graph_over({kRows, 7}, [](Value x) {
    for (const auto& [name, op] :
         {std::pair{"first", ScalarOp::Sigmoid}, {"second", ScalarOp::Tanh}, {"third", ScalarOp::Exp}}) {
      Builder::current().set_origin(name);
      x = elementwise(op, {x});
    }
    return x;
  });
  const std::vector<Tensor> inputs = make_up_inputs(graph, 5);
  for (const bool only_when_alone : {false, true}) {
    const auto execute = [&](const Graph& given) {
      const bool faulty = !only_when_alone || given.output_names.size() == 1;
      const Graph compiled = rewrite(given, [&](const Site& site) {
        return faulty && site.is(ScalarOp::Tanh) ? erf(site.operands[0]) : Value{};
      });
      return Runner::Result{evaluate(compiled, inputs, {}).outputs};
    };
    const Accuracy accuracy = measure_accuracy(graph, inputs, execute, 1e-4);
    EXPECT_EQ(accuracy.verdict, Accuracy::Verdict::CompilerFault);
    EXPECT_EQ(accuracy.first_node, "second");
  }
}

}  // namespace
}  // namespace ingot
