// A node with a `seed` draws ONNX Runtime's numbers. One without has none to match, and draws from Philox,
// whose period is far longer.
#include "ops/random.h"

#include <cmath>

#include "import/onnx/minstd.h"
#include "import/onnx/op_table.h"
#include "import/onnx/random_state.h"
#include "ir/fold.h"
#include "ops/maths.h"
#include "ops/ordering.h"

namespace ingot::onnx {
namespace {

enum class Distribution : uint8_t { Uniform, Normal };

// One node's generator.
class NodeGenerator {
 public:
  explicit NodeGenerator(const Call& call)
      : c_(call), state_(call.random_state()), slot_(state_.slot_of(call.path())) {}

  // Standard numbers, in float32 for a half type.
  Value draw(Distribution distribution, Type type) const {
    require(is_float(type.dtype), "cannot draw {} from a continuous distribution", type.dtype);
    if (is_half(type.dtype)) type.dtype = DType::F32;
    if (!c_.has_attribute("seed")) return draw_unseeded(distribution, type);
    const double stated = c_.real("seed");
    require(std::fabs(stated) < 0x1p63, "{} is not a seed", stated);
    const Value last = state_.word(slot_);
    Minstd engine(
        select(equal(last, 0), seed_from(static_cast<uint32_t>(static_cast<int64_t>(stated))), last));
    const Value numbers = distribution == Distribution::Uniform ? engine.uniform(type) : engine.normal(type);
    state_.set_word(slot_, engine.state());
    return numbers;
  }

  // Dropout starts a new engine, from the next seed, each time that it `drops` anything.
  Value draw_for_dropout(const Shape& shape, Value drops) const {
    if (!c_.has_attribute("seed")) return draw_unseeded(Distribution::Uniform, {DType::F32, shape});
    const Value draws = state_.word(slot_);
    state_.set_word(slot_, draws + cast(drops, DType::U64));
    return Minstd(seed_from(c_.integer("seed")) + draws).uniform({DType::F32, shape});
  }

 private:
  // The state's seed is scrambled, so that neighbouring ones give unrelated streams, but 0 stays 0.
  Value seed_from(int64_t stated) const {
    constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
    const Value spread = state_.seed() * kGoldenRatio;
    return (spread ^ (spread >> 32)) * kGoldenRatio + stated;
  }

  Value draw_unseeded(Distribution distribution, const Type& type) const {
    const Value draws = state_.word(slot_);
    state_.set_word(slot_, draws + 1);
    const RandomStream stream{state_.seed(), integer_scalar(DType::U64, slot_ * limits::kTensorElements),
                              draws};
    return distribution == Distribution::Uniform ? random_uniform(stream, type) : random_normal(stream, type);
  }

  const Call& c_;
  RandomState& state_;
  int64_t slot_;
};

Type stated_type(const Call& c) {
  require(c.has_attribute("shape"), "the attribute 'shape' is missing");
  const Extents shape = c.integers("shape");
  require(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }),
          "a tensor cannot have the shape {}", shape_of(shape));
  return {c.dtype("dtype", DType::F32), shape_of(shape)};
}

Type type_like_input(const Call& c) { return {c.dtype("dtype", c[0].dtype()), c[0].shape()}; }

Value uniform_numbers(const Call& c, const Type& type) {
  const double low = c.real("low", 0), high = c.real("high", 1);
  return cast(NodeGenerator(c).draw(Distribution::Uniform, type) * (high - low) + low, type.dtype);
}

Value normal_numbers(const Call& c, const Type& type) {
  const Value standard = NodeGenerator(c).draw(Distribution::Normal, type);
  return cast(standard * c.real("scale", 1) + c.real("mean", 0), type.dtype);
}

Value lower_bernoulli(const Call& c) {
  return cast(NodeGenerator(c).draw(Distribution::Uniform, c[0].type()) < widen(c[0]),
              type_like_input(c).dtype);
}

// Logits that are not finite are never drawn.
Value lower_multinomial(const Call& c) {
  const Value logits = cast(c[0], DType::F64);
  const int64_t samples = c.integer("sample_size", 1);
  require(logits.rank() == 2 && samples > 0, "cannot draw {} samples for logits of shape {}", samples,
          logits.shape());
  const Value usable = select(is_finite(logits), logits, -HUGE_VAL);
  const Value largest = maximum(reduce(ScalarOp::Max, usable, {1}, true), lowest(DType::F64));
  const Value totals = scan(ScalarOp::Add, exp(usable - largest), 1);
  const Value total = expand_dims(take(totals, 1, totals.dim(1) - 1), 1);
  const Value shares = NodeGenerator(c).draw(Distribution::Uniform, {DType::F64, {logits.dim(0), samples}});
  return cast(search_sorted(totals, shares * total, true), c.dtype("dtype", DType::I32));
}

bool is_known_to_be_zero(Value x) {
  const std::optional<Tensor> known = known_splat(x);
  return known && known->real(0) == 0;
}

Values lower_dropout(const Call& c) {
  const Value x = c[0];
  const Value stated = c.has(1) ? cast(reshape(c[1], {}), DType::F32) : scalar(DType::F32, 0.5);
  check_that((stated >= 0) & (stated < 1), "the ratio is not in [0, 1)");
  if (!c.has(2) || is_known_to_be_zero(c[2]) || is_known_to_be_zero(stated))
    return {x, full({c.opset() < 10 ? x.dtype() : DType::Bool, x.shape()}, 1)};
  const Value ratio = select(reshape(c[2], {}), stated, 0);
  const Value kept = NodeGenerator(c).draw_for_dropout(x.shape(), ratio > 0) >= ratio;
  const DType dtype = widen(x).dtype();
  return {cast(cast(kept, dtype) * widen(x) / cast(1 - ratio, dtype), x.dtype()), kept};
}

}  // namespace

Ops random_ops() {
  using enum Takes;
  return {
      {"RandomUniform", Anything, [](const Call& c) { return uniform_numbers(c, stated_type(c)); }},
      {"RandomUniformLike", Anything, [](const Call& c) { return uniform_numbers(c, type_like_input(c)); }},
      {"RandomNormal", Anything, [](const Call& c) { return normal_numbers(c, stated_type(c)); }},
      {"RandomNormalLike", Anything, [](const Call& c) { return normal_numbers(c, type_like_input(c)); }},
      {"Bernoulli", Anything, lower_bernoulli},
      {"Multinomial", Floats, lower_multinomial},
      {"Dropout: ratio seed", Anything, lower_dropout},
  };
}

bool is_random_op(std::string_view name) {
  static const OpTable kOps(random_ops());
  return kOps.find(name) != nullptr;
}

}  // namespace ingot::onnx
