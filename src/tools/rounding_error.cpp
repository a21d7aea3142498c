#include "tools/rounding_error.h"

#include <bit>
#include <cfloat>
#include <cmath>
#include <span>

#include "tools/quick_contract.h"

namespace ingot {
namespace {

// A long reduction or product must be taken in blocks, so its error stops growing with its length here.
constexpr double kLongestRunOfTerms = 256;

// What one element's rounding error is proportional to.
struct ErrorModel {
  double of_result = 0;
  double absolute = 0;
  std::optional<Tensor> terms;  // For a sum: the sum of the magnitudes of its finite terms.
  double exact_up_to = 0;       // While `terms` is no larger, a sum is exact in any order.
};

std::span<double> doubles_of(Tensor& dense) {
  return {reinterpret_cast<double*>(dense.data()), static_cast<size_t>(dense.size())};
}

// Replaces a float64 tensor by its finite magnitudes, and returns the greatest power of two that divides them
// all. A sliding window stays a view.
double take_magnitudes(Tensor& tensor) {
  if (tensor.size() == 0) return HUGE_VAL;
  int64_t first = 0;
  int64_t last = 0;
  for (int axis = 0; axis < tensor.rank(); ++axis)
    (tensor.strides()[axis] < 0 ? first : last) += tensor.strides()[axis] * (tensor.shape()[axis] - 1);
  const bool overlaps = last - first < tensor.size();
  Tensor stored = (overlaps ? tensor.view({last - first + 1}, {1}, first) : tensor).clone();
  tensor = overlaps ? stored.view(tensor.shape(), tensor.strides(), -first) : stored;
  double quantum = HUGE_VAL;
  for (double& value : doubles_of(stored)) {
    value = std::isfinite(value) ? std::fabs(value) : 0;
    const auto bits = std::bit_cast<uint64_t>(value);
    const bool power_of_two = bits << 12 == 0;
    if (value != 0)
      quantum = std::min(quantum, power_of_two ? value : value - std::bit_cast<double>(bits & (bits - 1)));
  }
  return quantum;
}

// The primitive's op, if it combines floats.
std::optional<ScalarOp> combiner_of(const Node& node) {
  if (node.as<Contract>()) return ScalarOp::Add;
  if (const auto* reduce = node.as<Reduce>()) return reduce->op;
  if (const auto* scan = node.as<Scan>()) return scan->op;
  if (const auto* scatter = node.as<Scatter>()) return scatter->combine;
  return std::nullopt;
}

// The most terms that one element of the result can have.
double terms_in(const Node& node, const Evaluation& context) {
  const Tensor& first = context.operands[0];
  if (const auto* scan = node.as<Scan>()) return static_cast<double>(context.shape[scan->axis]);
  if (node.as<Scatter>()) return static_cast<double>(context.operands[2].size() + 1);
  if (const auto* contract = node.as<Contract>()) {
    const Shape extents =
        contract->label_extents(shape_of(first.shape()), shape_of(context.operands[1].shape()));
    return static_cast<double>(product(extents_of(extents), contract->rank));
  }
  return static_cast<double>(first.size()) / static_cast<double>(product(context.shape));
}

// Terms of mixed signs leave an error in proportion to the sum of their magnitudes, however many they are.
// Those of one sign add a random walk of roundings, each in proportion to the total.
ErrorModel error_of_sum(const Node& node, const Evaluation& context) {
  std::vector<Tensor> operands = context.operands;
  double quantum = take_magnitudes(operands[0]);
  if (node.as<Contract>()) quantum *= take_magnitudes(operands[1]);
  if (node.as<Scatter>()) quantum = std::min(quantum, take_magnitudes(operands[1]));
  const double longest_run = node.as<Contract>() || node.as<Reduce>() ? kLongestRunOfTerms : HUGE_VAL;
  return {
      .of_result = std::sqrt(std::min(terms_in(node, context), longest_run)) / 4,
      .terms = evaluate_quickly(node.primitive,
                                {operands, context.dtype, context.shape, context.sizes, context.failed}),
      .exact_up_to = std::ldexp(quantum, node.types[0].dtype == DType::F32 ? FLT_MANT_DIG : DBL_MANT_DIG)};
}

std::optional<ErrorModel> error_of_function(ScalarOp op, Arithmetic arithmetic) {
  constexpr double kOfAFunction = 4;
  using enum ScalarOp;
  switch (op) {
    case Add:
    case Sub:
    case Mul:
    case Div:
    case Sqrt:
    case Cast: return ErrorModel{1};
    case Sigmoid:
    case Erfc:
    case Expm1:
    case Log1p: return ErrorModel{kOfAFunction, arithmetic == Arithmetic::AnyRuntime ? 1.0 : 0.0};
    case Pow:
    case Exp:
    case Log:
    case Tanh:
    case Erf:
    case Lgamma:
    case Sin:
    case Cos:
    case Tan:
    case Atan2: return ErrorModel{kOfAFunction};
    default: return std::nullopt;
  }
}

// Nothing if the node only moves or chooses values.
std::optional<ErrorModel> error_of(const Node& node, const Evaluation& context, const Rounding& rounding) {
  if (const auto* elementwise = node.as<Elementwise>())
    return error_of_function(elementwise->op, rounding.arithmetic);
  const std::optional<ScalarOp> op = combiner_of(node);
  if (!op || op == ScalarOp::Max || op == ScalarOp::Min) return std::nullopt;
  if (rounding.kind == Rounding::Kind::Nearest) return ErrorModel{};
  if (op == ScalarOp::Add) return error_of_sum(node, context);
  return ErrorModel{std::sqrt(terms_in(node, context))};
}

// SplitMix64's finaliser.
uint64_t scrambled(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

void add_errors(std::span<double> values, DType dtype, const ErrorModel& model, const Rounding& rounding,
                uint64_t stream) {
  const bool smooth = rounding.kind == Rounding::Kind::Smooth;
  const bool odd = rounding.seed % 2 == 1;
  const bool single = dtype == DType::F32;
  const double gain = (odd ? -kErrorGain : kErrorGain) * rounding_unit(dtype);
  stream = scrambled(scrambled(stream) + (smooth ? ~rounding.seed : rounding.seed / 2));
  for (size_t i = 0; i < values.size(); ++i) {
    double& value = values[i];
    const double terms = model.terms ? model.terms->real(static_cast<int64_t>(i)) : 0;
    // Which partial sums overflow depends on their order.
    if (terms > (single ? FLT_MAX : DBL_MAX) * (1 + FLT_EPSILON)) value = NAN;
    const bool exact = model.terms ? terms == 0 || (!smooth && terms <= model.exact_up_to)
                                   : static_cast<float>(value) == value;
    if (exact || !std::isfinite(value)) continue;
    const uint64_t random = scrambled(stream + (smooth && odd ? std::bit_cast<uint64_t>(value) : i));
    const double size =
        model.of_result * std::fabs(value) + model.absolute + terms + (single ? FLT_MIN : DBL_MIN);
    value += gain * (static_cast<double>(static_cast<int64_t>(random)) * 0x1p-63) * size;
  }
}

}  // namespace

double rounding_unit(DType dtype) { return dtype == DType::F64 ? 2 * DBL_EPSILON : FLT_EPSILON / 2; }

bool is_decision(const Node& node) {
  const auto* elementwise = node.as<Elementwise>();
  if (!elementwise || !is_float(node.operands[0].dtype())) return false;
  const ScalarOp op = elementwise->op;
  const DType dtype = node.types[0].dtype;
  return !is_float(dtype) || is_half(dtype) || op == ScalarOp::Floor || op == ScalarOp::RoundEven;
}

Tensor evaluate_rounded(const Node& node, const Evaluation& context, const Rounding& rounding, int64_t step) {
  Tensor exact = evaluate_quickly(node.primitive, context);
  if (exact.dtype() != DType::F64 || exact.size() == 0) return exact;
  const std::optional<ErrorModel> model = error_of(node, context, rounding);
  if (!model) return exact;
  Tensor result = exact.clone();  // A cast may have returned its operand.
  const DType dtype = node.types[0].dtype;
  const bool nearest = rounding.kind == Rounding::Kind::Nearest;
  if (!nearest) add_errors(doubles_of(result), dtype, *model, rounding, (step << 32) + node.id);
  if (dtype == DType::F64) return result;
  for (double& value : doubles_of(result)) {
    if (nearest || !std::isnormal(static_cast<float>(value))) value = static_cast<float>(value);
  }
  return result;
}

}  // namespace ingot
