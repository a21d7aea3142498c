// The interpreter and the verifiers of the middle stages.
#include "differential.h"
#include "exact_kernels.h"
#include "ir/builder.h"
#include "ir/ops.h"
#include "loops/verifier.h"
#include "passes/passes.h"
#include "random_graph.h"
#include "tools/stage_results.h"

namespace ingot {
namespace {

TEST(Stages, LoopsAndPlansOfRandomGraphsAgreeWithTheEvaluator) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    const Graph graph = remove_dead_code(random_graph(seed));
    const cpu::Plan plan = cpu::make_plan(loops::lower(graph, cpu::preferences()), {});
    std::mt19937 random(seed);
    const AxisSizes sizes{{"batch", seed % 10 == 0 ? 65 : seed % 4}, {"n", random() % 20}};
    const std::vector<Tensor> inputs = random_inputs(graph, sizes, random);
    const Evaluated wanted = evaluate(graph, inputs, initial_variables(graph, 0));
    EXPECT_EQ(disagreement(interpret_loops(graph, inputs), wanted), "") << "seed " << seed;
    EXPECT_EQ(disagreement(interpret_plan(graph, plan, inputs), wanted), "") << "seed " << seed;
  }
}

TEST(Stages, VariablesOfOneNameKeepTheirOwnState) {
  Builder builder;
  const Value a = builder.add_parameter({DType::I32, {}});
  const Value b = builder.add_parameter({DType::I32, {}});
  const auto state = [](int64_t first) {
    return Variable{"state", Tensor::from_integers(DType::I32, {}, {first})};
  };
  const Graph graph = builder.finish({a, b}, {a + b, a + 1, b + 2}, {"y"}, {state(10), state(20)});
  const Evaluated found = interpret_loops(graph, {});
  EXPECT_EQ(found.outputs[0].integer(0), 30);
  EXPECT_EQ(found.variables[0].integer(0), 11);
  EXPECT_EQ(found.variables[1].integer(0), 22);
}

Compiled three_layers() {
  const auto layer = [](Value x, int64_t units) {
    return contract(x, {0, 1}, constant(any_integers(DType::I32, {x.dim(1).value(), units}, 7)), {1, 2},
                    {0, 2});
  };
  return compile(graph_of({DType::I32, {5, 9}}, [&](Value x) { return layer(layer(layer(x, 20), 24), 17); }),
                 {.target = make_target("", {"native"})});
}

loops::Kernel& kernel_at(cpu::Plan& plan, int step) { return std::get<loops::Kernel>(plan.once.steps[step]); }

TEST(Stages, AWrongResultIsPinnedOnTheStageThatMadeIt) {
  Compiled compiled = three_layers();
  const std::vector<Tensor> inputs{any_integers(DType::I32, {5, 9}, 7)};
  const Evaluated wanted = evaluate(compiled.graph, inputs, {});
  const auto is_right = [&](const Evaluated& found) { return disagreement(found, wanted).empty(); };
  EXPECT_EQ(first_wrong_stage(compiled, inputs, is_right), "llvm");
  kernel_at(compiled.program, 1).reduction.value().op = ScalarOp::Max;
  EXPECT_EQ(first_wrong_stage(compiled, inputs, is_right), "plan");
  kernel_at(compiled.program, 2).stores[0].address += 1;
  EXPECT_THROW(interpret_plan(compiled.graph, compiled.program, inputs), InternalError);
}

TEST(Stages, VerifiersRefuseWhatIsBroken) {
  const std::function<void(cpu::Plan&)> faults[] = {
      [](cpu::Plan& plan) { kernel_at(plan, 0).stores[0].address += Dim::axis("unknown"); },
      [](cpu::Plan& plan) { kernel_at(plan, 0).stores[0].value = kernel_at(plan, 0).reduction.value().term; },
      [](cpu::Plan& plan) { kernel_at(plan, 0).stores[0].buffer = kernel_at(plan, 0).factor(0).buffer; },
      [](cpu::Plan& plan) { kernel_at(plan, 0).exprs.back().dtype = DType::F32; },
      [](cpu::Plan& plan) { std::swap(plan.once.steps[0], plan.once.steps[1]); },
      [](cpu::Plan& plan) { plan.once.buffers[kernel_at(plan, 1).stores[0].buffer].offset = 0; },
      [](cpu::Plan& plan) { plan.vectors.clear(); },
  };
  for (const auto& spoil : faults) {
    Compiled compiled = three_layers();
    spoil(compiled.program);
    EXPECT_THROW(verify(compiled.program), InternalError) << &spoil - faults;
  }
  Compiled compiled = three_layers();
  cpu::Nest& nest = std::get<std::vector<cpu::Nest>>(compiled.schedule.functions[0].body)[0];
  nest.tiles.segments.back()[0].trips += 1;
  EXPECT_THROW(verify(compiled.schedule, compiled.program), InternalError);
}

}  // namespace
}  // namespace ingot
