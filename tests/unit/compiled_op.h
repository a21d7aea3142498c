#pragma once

#include <algorithm>

#include "codegen/elementwise.h"
#include "codegen/module.h"
#include "codegen/targets.h"
#include "emit/loaded_object.h"

namespace ingot::testing {

// Arrays given to a CompiledOps hold a multiple of this many elements.
inline constexpr int kMostLanes = 64;

struct OpVariant {
  ScalarOp op;
  std::vector<DType> operands;
  DType result;
  const Cpu* cpu;
  int lanes;
  int constant_operand = -1;  // If not negative, this operand is the scalar below.
  Tensor constant;

  std::string text() const {
    return fmt::format("{}({}) -> {} on {} x{}", info_of(op).name, fmt::join(operands, ", "), result,
                       cpu->name, lanes);
  }
};

// One object with a loop over arrays for each variant.
class CompiledOps {
 public:
  CompiledOps(std::vector<OpVariant> variants, bool reproducible)
      : variants_(std::move(variants)), loaded_(compile(variants_, "", reproducible)) {}

  static codegen::Object compile(const std::vector<OpVariant>& variants, const std::string& triple,
                                 bool reproducible) {
    using enum codegen::Slot;
    codegen::Module module(make_target(triple, {}).triple, reproducible);
    for (size_t i = 0; i < variants.size(); ++i) {
      module.define({fmt::format("op{}", i), Void, {Pointer, Pointer, I64}, *variants[i].cpu, true},
                    [&](codegen::VectorBuilder& builder) { emit_loop(builder, variants[i]); });
    }
    module.verify();
    codegen::Object object = module.compile();
    object.verify();
    return object;
  }

  const std::vector<OpVariant>& variants() const { return variants_; }

  Tensor run(size_t index, const std::vector<Tensor>& operands) const {
    const OpVariant& variant = variants_[index];
    std::vector<const void*> inputs(operands.size());
    std::ranges::transform(operands, inputs.begin(), [](const Tensor& operand) { return operand.data(); });
    Tensor result(variant.result, operands[0].shape());
    loaded_.function<void(const void* const*, void*, int64_t)>(fmt::format("op{}", index))(
        inputs.data(), result.data(), result.size() / variant.lanes);
    return result;
  }

 private:
  static void emit_loop(codegen::VectorBuilder& builder, const OpVariant& variant) {
    builder.loop(builder.argument(2), [&](const codegen::Vec& step) {
      const codegen::Vec offset = step * variant.lanes;
      codegen::Vecs operands;
      for (int i = 0; i < std::ssize(variant.operands); ++i) {
        const DType dtype = variant.operands[i];
        const codegen::Pointer array = builder.load_pointer(builder.pointer_argument(0), i);
        operands.push_back(i == variant.constant_operand
                               ? builder.element(variant.constant)
                               : builder.load(builder.advance(array, dtype, offset), dtype, {variant.lanes}));
      }
      builder.store(builder.advance(builder.pointer_argument(1), variant.result, offset),
                    emit_elementwise(variant.op, operands, variant.result), {variant.lanes});
    });
    builder.finish();
  }

  std::vector<OpVariant> variants_;
  LoadedObject loaded_;
};

}  // namespace ingot::testing
