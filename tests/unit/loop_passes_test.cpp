#include <gtest/gtest.h>

#include "ir/builder.h"
#include "ops/checks.h"
#include "pass_checks.h"

namespace ingot {
namespace {

Value int32(int64_t value) { return integer_scalar(DType::I32, value); }

struct WhileLoop {
  Dim limit;
  int64_t first = 0, increment = 1;
  bool always_enters = false;
};

// As TensorFlow writes it: an iteration counter beside the model's own. The results start with the latter.
Values while_loop(const WhileLoop& loop, const Values& initial,
                  const std::function<Values(Value, const Values&)>& body) {
  const auto goes_on = [&](Value turn, Value time) {
    return (turn < 1000) & (time < size_scalar(loop.limit, DType::I32));
  };
  const Value enters = loop.always_enters ? scalar(DType::Bool, 1) : goes_on(int32(0), int32(loop.first));
  const Values carried = joined(Values{enters, int32(0), int32(loop.first)}, initial);
  Builder& builder = Builder::current();
  const Region region = builder.build_region(types_of(carried), [&](const Values& now) {
    const Values next = body(now[2], part(now, 3));
    const Value turn = now[1] + 1;
    const Value time = now[2] + loop.increment;
    return joined(Values{goes_on(turn, time), turn, time}, next);
  });
  return part(builder.add_loop(carried, region), 2);
}

// The history of a plain recurrent layer over [batch, steps, features].
Value recurrent(Value x, int64_t units, double scale = 0.2, bool backwards = false) {
  const Dim steps = x.dim(1);
  const auto step = [&](Value time, const Values& now) {
    const Value at = checked_index(backwards ? size_scalar(steps - 1, DType::I32) - time : time, steps);
    const Value h =
        tanh(dense(gather(x, {at}, 1), units, scale) + dense(now[0], units, scale / 2) + varied({units}));
    return Values{h, scatter(now[1], h, {at}, std::nullopt, 1)};
  };
  return while_loop(
      {steps}, {zeros({DType::F32, {kRows, units}}), zeros({DType::F32, {kRows, steps, units}})}, step)[2];
}

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

TEST(LoopPasses, TheInputLayerAndItsBiasLeaveTheLoop) {
  EXPECT_EQ(work_left(graph_over({kRows, 6, 16}, [](Value x) { return recurrent(x, 5); })),
            "contract add loop{contract gather add tanh scatter add less}");
  EXPECT_EQ(work_left(graph_over({kRows, 6, 16}, [](Value x) { return recurrent(x, 5, 0.2, true); })),
            "contract add loop{mul add cast contract gather add tanh scatter add less}");
}

TEST(LoopPasses, AShortSumStaysInTheLoop) {
  EXPECT_EQ(occurrences(work_left(graph_over({kRows, 6, 3}, [](Value x) { return recurrent(x, 5); })),
                        "contract add loop"),
            0);
}

TEST(LoopPasses, TheLengthMayBeKnownOnlyAtRunTime) {
  const Graph graph = graph_over({kRows, Dim::axis("steps"), 16}, [](Value x) { return recurrent(x, 5); });
  for (const int64_t steps : {0, 1}) {
    EXPECT_EQ(work_in(optimised(graph, Tensor(DType::F32, {2, steps, 16}))),
              "contract add less loop{contract gather add tanh scatter add less}");
  }
}

TEST(LoopPasses, OneStepNeedsNoLoop) {
  EXPECT_EQ(work_left(graph_over({kRows, 1, 16}, [](Value x) { return recurrent(x, 5); })),
            "contract contract add add tanh");
}

TEST(LoopPasses, AHistoryGoesIfOnlyItsLastEntryIsRead) {
  const auto scatters = [](int64_t entry, bool backwards) {
    const auto model = [&](Value x) { return take(recurrent(x, 5, 0.2, backwards), 1, entry); };
    return occurrences(work_left(graph_over({kRows, 6, 16}, model)), "scatter");
  };
  EXPECT_EQ(scatters(5, false), 0);
  EXPECT_EQ(scatters(4, false), 1);
  EXPECT_EQ(scatters(5, true), 1);
}

TEST(LoopPasses, AListOfOneEntryIsNotCarriedBesideTheState) {
  const auto model = [](Value x) {
    const Value first = take(x, 1, 0);
    return while_loop({x.dim(1) - 1}, {first, zeros({DType::F32, {1, kRows}})}, [](Value, const Values& now) {
      return Values{sin(now[0]), scatter(now[1], sin(now[0]), {int32(0)}, std::nullopt)};
    })[2];
  };
  const Graph graph = optimised(graph_over({kRows, Dim::axis("steps", 1)}, model),
                                Tensor::from_reals(DType::F32, {2, 1}, {1, 2}));
  for_each_node(graph.body, [](const Node& node) { EXPECT_LE(node.types.size(), 3); });
}

TEST(LoopPasses, AnIndexThatLeavesItsRangeIsStillReported) {
  for (const int64_t shift : {-1, 0, 1}) {
    const auto model = [&](Value x) {
      return while_loop({6}, {take(x, 1, 0)}, [&](Value time, const Values& now) {
        return Values{now[0] * gather(x, {checked_index(time + shift, 6)}, 1)};
      })[1];
    };
    EXPECT_EQ(occurrences(work_left(graph_over({kRows, 6}, model)), "check"), shift == 0 ? 0 : 1);
  }
}

TEST(LoopPasses, InvariantsLeaveButNotACheckThatMayNeverRun) {
  const auto model = [](Value x) {
    const Value total = sum(x, {1});
    return while_loop({x.dim(1)}, {total}, [&](Value, const Values& now) {
      return Values{sin(now[0]) + exp(total) +
                    cast(checked_index(cast(total, DType::I32) - 9, 2), DType::F32)};
    })[1];
  };
  const std::string work =
      work_in(optimised(graph_over({kRows, Dim::axis("steps")}, model), Tensor(DType::F32, {2, 0})));
  EXPECT_LT(work.find("exp"), work.find("loop"));
  EXPECT_GT(work.find("check"), work.find("loop"));
}

TEST(LoopPasses, OtherCountsKeepTheirMeaning) {
  for (const WhileLoop& loop :
       std::vector<WhileLoop>{{7, 2}, {7, -3}, {7, 0, 2}, {2, 5}, {2, 5, 1, true}, {1200, 1}}) {
    optimised(graph_over({kRows}, [&](Value x) {
      const Values last = while_loop(
          loop, {x}, [](Value time, const Values& now) { return Values{now[0] + cast(time, DType::F32)}; });
      return last[1] * cast(last[0], DType::F32);
    }));
  }
}

TEST(LoopPasses, OnlySmallIndependentLoopsOfOneLengthMerge) {
  const auto loops = [](const std::function<Value(Value)>& model) {
    return occurrences(work_left(graph_over({kRows, 6, 16}, model)), "loop");
  };
  const auto both = [](Value x, Value y, int64_t units) {
    const Value forwards = exp(recurrent(x, units));
    return concat({forwards, recurrent(sin(y), units, 0.3, true)}, 1);
  };
  EXPECT_EQ(loops([&](Value x) { return both(x, x, 5); }), 1);
  EXPECT_EQ(loops([&](Value x) { return concat({both(x, x, 5), recurrent(x, 5, 0.4)}, 1); }), 1);
  EXPECT_EQ(loops([&](Value x) { return both(x, slice(x, 1, 0, 4), 5); }), 2);
  EXPECT_EQ(loops([&](Value x) { return both(x, x, 80); }), 2);
  EXPECT_EQ(loops([](Value x) { return recurrent(recurrent(x, 5), 5); }), 2);
}

TEST(LoopPasses, AnEmbeddingAndItsLayerBecomeOneLookupInEachStep) {
  const auto model = [](Value x) {
    return recurrent(gather(varied({9, 16}), {checked_index(cast(x + 2, DType::I32), 9)}, 0), 5);
  };
  EXPECT_EQ(work_left(graph_over({kRows, 6}, model)),
            "add cast less less not and check loop{contract gather gather add tanh scatter add less}");
}

}  // namespace
}  // namespace ingot
