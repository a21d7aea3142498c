#include "tools/rounding_bounds.h"

#include <cmath>

namespace ingot {
namespace {

constexpr unsigned kSmoothSamples = 10;
constexpr unsigned kDecidingSamples = 12;
constexpr double kBoundOverMove = 4;

Rounding rounding_of_sample(unsigned sample, Arithmetic arithmetic) {
  if (sample == 0) return {Rounding::Kind::Nearest, 0, arithmetic};
  if (sample <= kSmoothSamples) return {Rounding::Kind::Smooth, sample - 1, arithmetic};
  return {Rounding::Kind::Deciding, sample - 1 - kSmoothSamples, arithmetic};
}

double distance_moved(double from, double to) {
  if (from == to || (std::isnan(from) && std::isnan(to))) return 0;
  return std::isfinite(to - from) ? std::fabs(to - from) : HUGE_VAL;
}

}  // namespace

// One evaluation with rounding errors.
class RoundingBounds::Sampler {
 public:
  Sampler(RoundingBounds& owner, const Rounding& rounding)
      : owner_(owner),
        rounding_(rounding),
        sizes_(bind_axes(owner.graph_, owner.inputs_)),
        tensors_(owner.graph_.nodes.size()),
        uses_left_(tensors_.size()) {
    for_each_node(owner.graph_.body, [&](const Node& node) {
      for (const Value operand : node.operands) ++uses_left_[operand.node->id];
      for (const Region& region : node.regions) {
        for (const Value result : region.results) ++uses_left_[result.node->id];
      }
    });
    for (const Value result : owner.graph_.body.results) ++uses_left_[result.node->id];
  }

  std::vector<Tensor> run(const Region& region, const std::vector<Tensor>& arguments) {
    for (size_t i = 0; i < arguments.size(); ++i)
      tensors_[region.parameters[i].node->id] = {arguments[i].cast(widened(arguments[i].dtype()))};
    for (const Node* node : region.nodes) {
      if (!node->as<Parameter>()) tensors_[node->id] = run(*node);
      if (&region != &owner_.graph_.body) continue;
      for (const Value operand : node->operands) {
        if (--uses_left_[operand.node->id] == 0) tensors_[operand.node->id].clear();
      }
    }
    return tensors_of(region.results);
  }

  int64_t steps() const { return steps_; }
  // A loop that runs until it converges may never do so with these errors.
  bool gave_up() const {
    return rounding_.kind == Rounding::Kind::Deciding && steps_ > 2 * owner_.steps_ + 100;
  }

 private:
  static DType widened(DType dtype) { return dtype == DType::F32 ? DType::F64 : dtype; }

  std::vector<Tensor> tensors_of(const Values& values) const {
    std::vector<Tensor> tensors;
    for (const Value value : values) tensors.push_back(tensors_[value.node->id].at(value.index));
    return tensors;
  }

  std::vector<Tensor> run(const Node& node) {
    std::vector<Tensor> operands = tensors_of(node.operands);
    if (node.as<If>()) return run(node.regions[operands[0].integer(0) ? 0 : 1], {});
    if (node.as<Loop>()) {
      for (; operands[0].integer(0) && !gave_up(); ++steps_) operands = run(node.regions[0], operands);
      return operands;
    }
    const bool decides = is_decision(node);
    if (decides && rounding_.kind == Rounding::Kind::Smooth) return {owner_.decisions_.at(decisions_made_++)};
    const Type& type = node.types[0];
    const Tensor result = evaluate_rounded(
        node, {operands, widened(type.dtype), extents_of(type.shape, sizes_), sizes_, failed_}, rounding_,
        steps_);
    if (decides && rounding_.kind == Rounding::Kind::Nearest) owner_.decisions_.push_back(result);
    return {result};
  }

  RoundingBounds& owner_;
  Rounding rounding_;
  AxisSizes sizes_;
  std::vector<std::vector<Tensor>> tensors_;  // By node.
  std::vector<int> uses_left_;                // By node. What a region uses is kept to the end.
  size_t decisions_made_ = 0;
  int64_t steps_ = 0;
  bool failed_ = false;
};

RoundingBounds::RoundingBounds(const Graph& graph, const std::vector<Tensor>& inputs, Arithmetic arithmetic)
    : graph_(graph),
      inputs_(inputs),
      arithmetic_(arithmetic),
      exact_(evaluate(graph, inputs, initial_variables(graph, 0), {.float64 = true})) {
  for (const Tensor& output : exact_.outputs) bounds_.emplace_back(output.size());
}

double RoundingBounds::terms_behind(double bound, DType dtype) {
  return bound / (kBoundOverMove * kErrorGain * rounding_unit(dtype));
}

bool RoundingBounds::widen() {
  if (samples_ > kSmoothSamples + (decisions_.empty() ? 0 : kDecidingSamples)) return false;
  Sampler sampler(*this, rounding_of_sample(samples_, arithmetic_));
  const std::vector<Tensor> results = sampler.run(graph_.body, joined(inputs_, initial_variables(graph_, 0)));
  if (samples_++ == 0) steps_ = sampler.steps();
  for (size_t output = 0; output < bounds_.size() && !sampler.gave_up(); ++output) {
    const Tensor moved = results[output].dense();
    for (int64_t i = 0; double& bound : bounds_[output]) {
      bound = std::max(bound, kBoundOverMove * distance_moved(exact_.outputs[output].real(i), moved.real(i)));
      ++i;
    }
  }
  return true;
}

}  // namespace ingot
