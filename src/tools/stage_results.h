#pragma once

#include "driver/compile.h"
#include "ir/evaluator.h"

// Pins a wrong result on one stage of the compiler, by interpreting what each of them made.
namespace ingot {

// State starts as with the seed 0.
Evaluated interpret_loops(const Graph& graph, const std::vector<Tensor>& inputs);
Evaluated interpret_plan(const Graph& graph, const cpu::Plan& plan, const std::vector<Tensor>& inputs);

// Given that the compiled code is wrong on these inputs: the first stage whose result is wrong too, by its
// name in --dump-ir. It is "llvm" for the schedule as well, and empty if interpreting would take minutes.
std::string first_wrong_stage(const Compiled& compiled, const std::vector<Tensor>& inputs,
                              const std::function<bool(const Evaluated&)>& is_right);

}  // namespace ingot
