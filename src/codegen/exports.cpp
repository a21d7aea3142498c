#include "codegen/exports.h"

namespace ingot::codegen {
namespace {

// An upper bound in floating point, which cannot overflow.
Vec rough_size(const Dim& size, VectorBuilder& builder, DimEmitter& dims) {
  Vec sum = builder.real(DType::F64, std::abs(static_cast<double>(size.constant_term())));
  for (const Dim::Term& term : size.terms()) {
    Vec product = builder.real(DType::F64, std::abs(static_cast<double>(term.coefficient)));
    for (const AtomRef& atom : term.factors) {
      Vec factor = atom->is_variable()               ? convert(dims.emit(Dim(atom)), DType::F64)
                   : atom->kind == Atom::Kind::Float ? abs(convert(dims.emit(Dim(atom)), DType::F64))
                                                     : rough_size(atom->left, builder, dims);
      if (atom->kind == Atom::Kind::Minimum || atom->kind == Atom::Kind::Broadcast)
        factor = factor + rough_size(atom->right, builder, dims);
      product = product * factor;
    }
    sum = sum + product;
  }
  return sum;
}

}  // namespace

Pointer text_constant(VectorBuilder& builder, const std::string& text) {
  return builder.table(
      Tensor::from_bytes(DType::U8, {std::ssize(text) + 1}, {text.c_str(), text.size() + 1}));
}

void bind_axes(const loops::Program& program, Pointer array, VectorBuilder& builder, DimEmitter& dims) {
  for (int i = 0; i < std::ssize(program.axes); ++i) {
    dims.bind(program.axes[i].text(), builder.load(builder.advance(array, DType::I64, i), DType::I64));
  }
}

// After a call that failed, a slot may hold anything.
void bind_measured(const loops::Program& program, const Dim& size, Pointer record, VectorBuilder& builder,
                   DimEmitter& dims) {
  for (int slot = loops::kFirstMeasureSlot; const Dim& axis : program.measures) {
    const Pointer count = builder.advance(record, DType::I64, slot++);
    if (axis.is_constant() || !size.mentions(axis.text())) continue;
    const Vec limit = dims.emit(upper_limit(axis));
    dims.bind(axis.text(), lesser(greater(builder.load(count, DType::I64), 0), limit));
  }
}

void with_measured(const Dim& axis, const Vec& count, DimEmitter& dims, const std::function<void()>& body) {
  const Vec limit = dims.emit(upper_limit(axis), DType::I64);
  const Vec fits = bits_as(count, DType::U64) <= bits_as(limit, DType::U64);
  dims.when(fits, [&] {
    dims.bind(axis.text(), count);
    body();
  });
}

Vec sizes_are_valid(const loops::Program& program, const Dim& scratch_bytes, VectorBuilder& builder,
                    DimEmitter& dims) {
  constexpr double kAddressable = 0x1p56;
  Vec valid = builder.integer(1, DType::Bool);
  for (const Dim& axis : program.axes) {
    valid = valid & (dims.emit(axis) >= axis.least());
    valid = valid & (dims.emit(axis) <= axis.most());
  }
  for (const Condition& condition : program.conditions) valid = valid & (dims.emit(condition.slack) >= 0);
  Dim bytes = scratch_bytes;
  for (const loops::Port& port : joined(program.inputs, program.outputs))
    bytes += product(upper_limits(port.type.shape));
  return bytes.most() < static_cast<int64_t>(kAddressable)
             ? valid
             : valid & (rough_size(bytes, builder, dims) < kAddressable);
}

}  // namespace ingot::codegen
