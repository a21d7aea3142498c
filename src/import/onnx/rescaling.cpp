#include "import/onnx/rescaling.h"

#include <cmath>
#include <unordered_set>

#include "ir/builder.h"
#include "ir/fold.h"
#include "ir/ops.h"

namespace ingot::onnx {
namespace {

constexpr int kMostNodes = 64;

bool only_moves(Value x) { return x.as<View>() || x.as<Reshape>(); }

class Rescaler {
 public:
  explicit Rescaler(double step) : step_(step) {}

  // No value unless each term is a constant, or an integer times one.
  Value divided(Value x) {
    if (++nodes_ > kMostNodes) return {};
    if (x.as<Constant>()) return divided_constant(x);
    const Values& operands = x.node->operands;
    if (x.is(ScalarOp::Mul)) {
      const Value integers = operands[0].is(ScalarOp::Cast) ? operands[0].operand(0) : Value{};
      const bool is_scaled =
          integers && is_integer(integers.dtype()) && operands[1].before<View>().as<Constant>();
      const Value factor = is_scaled ? divided(operands[1]) : Value{};
      follows_product_ |= factor && reaches_product(integers);
      return factor ? operands[0] * factor : Value{};
    }
    if (!only_moves(x) && !x.is(ScalarOp::Add) && !x.is(ScalarOp::Max) && !x.is(ScalarOp::Min)) return {};
    Values parts;
    for (const Value operand : operands) {
      if (!parts.emplace_back(divided(operand))) return {};
    }
    return Builder::current().add(x.node->primitive, parts);
  }

  bool follows_product() const { return follows_product_; }

 private:
  // No term may come near the ends of the range, where the order of scaling would show.
  Value divided_constant(Value x) const {
    const auto is_moderate = [&](double number) {
      return number == 0 || (std::abs(std::log2(std::abs(number))) < 64 &&
                             std::abs(std::log2(std::abs(number) / step_)) < 64);
    };
    return std::ranges::all_of(x.as<Constant>()->value.reals(), is_moderate) ? x / step_ : Value{};
  }

  bool reaches_product(Value x) {
    if (x.as<Contract>()) return is_integer(x.dtype());
    if ((!x.as<Elementwise>() && !only_moves(x)) || std::ssize(seen_) > 2 * kMostNodes ||
        !seen_.insert(x).second)
      return false;
    return std::ranges::any_of(x.node->operands, [&](Value operand) { return reaches_product(operand); });
  }

  double step_;
  int nodes_ = 0;
  bool follows_product_ = false;
  std::unordered_set<Value, ValueHash> seen_;
};

}  // namespace

Value in_steps_of(Value x, Value scale) {
  const std::optional<Tensor> step = known_splat(scale);
  if (!step || x.dtype() != DType::F32 || !(step->real(0) > 0)) return x / scale;
  Rescaler rescaler(step->real(0));
  const Value divided = rescaler.divided(x);
  return divided && rescaler.follows_product() ? divided : x / scale;
}

}  // namespace ingot::onnx
