#include "codegen/dim_emitter.h"

#include "codegen/maths/maths.h"
#include "support/error.h"

namespace ingot::codegen {
namespace {

Vec emit_float_op(FloatOp op, const Vec& left, const Vec& right) {
  const Vec a = bits_as(left, DType::F64);
  const Vec b = bits_as(right, DType::F64);
  const auto bits = [](const Vec& result) { return bits_as(result, DType::I64); };
  constexpr auto kLimit = static_cast<double>(kFloatSizeLimit);
  switch (op) {
    case FloatOp::FromInteger: return bits(convert(left, DType::F64));
    case FloatOp::ToInteger:
      return convert(select((a < kLimit) & (a >= convert(right, DType::F64)), a, 0.0), DType::I64);
    case FloatOp::ToSingle: return bits(convert(convert(a, DType::F32), DType::F64));
    case FloatOp::Add: return bits(a + b);
    case FloatOp::Mul: return bits(a * b);
    case FloatOp::Div: return bits(a / b);
    case FloatOp::Min: return bits(select(a < b, a, b));
    case FloatOp::Less: return convert(a < b, DType::I64);
    case FloatOp::Sqrt: return bits(sqrt(a));
    case FloatOp::Floor: return bits(maths::floor(a));
    case FloatOp::RoundEven: return bits(maths::round_even(a));
  }
  throw InternalError("each float op has code");
}

}  // namespace

Dim DimEmitter::bind_index(const Vec& value, const Dim& extent) {
  const std::string name = fmt::format("~{}", indices_++);
  bind(name, value);
  return Dim::index(name, extent);
}

DType DimEmitter::type_of(const Dim& dim) const {
  return narrows_ && dim.least() >= INT32_MIN && dim.most() <= INT32_MAX ? DType::I32 : DType::I64;
}

size_t DimEmitter::level_of(const Dim& dim) const {
  size_t deepest = 0;
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      if (!atom->is_variable()) {
        deepest = std::max({deepest, level_of(atom->left), level_of(atom->right)});
        continue;
      }
      size_t level = levels_.size();
      while (level > 0 && !levels_[level - 1].variables.contains(atom->text)) --level;
      expect(level > 0, "an index uses only variables that have a value");
      deepest = std::max(deepest, level - 1);
    }
  }
  return deepest;
}

void DimEmitter::at_level(size_t level, const std::function<void()>& body) {
  level + 1 == levels_.size() ? body() : builder_.insert_at(levels_[level].mark, body);
}

Vec DimEmitter::compute(const Atom& atom) {
  const DType dtype =
      atom.kind == Atom::Kind::Float ? DType::I64 : std::max(type_of(atom.left), type_of(atom.right));
  const Vec left = emit(atom.left, dtype);
  const Vec right = emit(atom.right, dtype);
  if (atom.kind == Atom::Kind::Float) return emit_float_op(atom.op, left, right);
  if (atom.kind == Atom::Kind::Minimum) return lesser(left, right);
  if (atom.kind == Atom::Kind::Broadcast) return select(equal(left, 1), right, left);
  const Vec divisor = atom.right.least() > 0 ? right : greater(right, 1);
  // For negative x, floor(x / d) is ~(~x / d).
  const auto unsigned_quotient = [&](const Vec& x) {
    const DType bits = unsigned_of_size(size_of(dtype));
    return bits_as(bits_as(x, bits) / bits_as(divisor, bits), dtype);
  };
  if (surely_at_most(0, atom.left)) return unsigned_quotient(left);
  const Vec sign = left >> (bits_of(dtype) - 1);
  return unsigned_quotient(left ^ sign) ^ sign;
}

// As innermost * multiple + rest, so that an inner loop takes one product however long the formula is.
Vec DimEmitter::compute(const Dim& dim) {
  const DType dtype = type_of(dim);
  if (const Atom* atom = dim.as_atom()) return convert(compute(*atom), dtype);
  AtomRef innermost;
  size_t deepest = 0;
  for (const Dim::Term& term : dim.terms()) {
    for (const AtomRef& atom : term.factors) {
      const size_t level = level_of(Dim(atom));
      if (!innermost || level > deepest) std::tie(innermost, deepest) = std::pair(atom, level);
    }
  }
  Dim multiple;
  for (Dim::Term term : dim.terms()) {
    const auto found =
        std::ranges::find_if(term.factors, [&](const AtomRef& atom) { return *atom == *innermost; });
    if (found == term.factors.end()) continue;
    term.factors.erase(found);
    multiple += term.factors.empty() ? Dim(term.coefficient) : Dim(term);
  }
  const Dim product = Dim(innermost) * multiple;
  const Vec first = emit(product == dim ? Dim(innermost) : dim - product, dtype);
  return product == dim ? first * emit(multiple, dtype) : first + emit(product, dtype);
}

Vec DimEmitter::emit(const Dim& dim) {
  if (dim.is_constant()) return builder_.integer(dim.value(), type_of(dim));
  const size_t level = std::max(level_of(dim), fence_);
  if (const Atom* atom = dim.as_atom(); atom && atom->is_variable()) {
    Vec bound = levels_[level_of(dim)].variables.at(atom->text);
    if (bound.dtype != type_of(dim)) at_level(level, [&] { bound = convert(bound, type_of(dim)); });
    return bound;
  }
  Vec& value = levels_[level].values[dim];
  if (!value) at_level(level, [&] { value = compute(dim); });
  return value;
}

// The innermost loop steps its first few pointers; more would not find registers.
Pointer DimEmitter::advanced(Pointer base, DType dtype, const Dim& step, size_t level) {
  constexpr int kMostSteppingPointers = 4;
  Level& own = levels_[level];
  const int64_t stride = step.terms()[0].coefficient;
  if (level + 1 == levels_.size() && step == own.counter * stride &&
      ++own.stepping_pointers <= kMostSteppingPointers)
    return builder_.stepping(base, dtype, own.variables.at(own.counter.text()), stride);
  at_level(level, [&] { base = builder_.advance(base, dtype, emit(step)); });
  return base;
}

Pointer DimEmitter::address(Pointer base, DType dtype, const Dim& offset) {
  std::map<size_t, Dim> parts;
  for (const Dim::Term& term : offset.terms()) parts[level_of(Dim(term))] += Dim(term);
  for (const auto& [own_level, step] : parts) {
    const size_t level = std::max(own_level, fence_);
    Pointer& known = levels_[level].pointers[{base.ir, dtype}][step];
    if (!known.ir) known = advanced(base, dtype, step, level);
    base = known;
  }
  return builder_.advance(base, dtype, offset.constant_term());
}

void DimEmitter::scope(llvm::BasicBlock* mark, const std::function<void()>& body) {
  levels_.back().mark = mark;
  levels_.emplace_back();
  body();
  levels_.pop_back();
}

void DimEmitter::when(const Vec& condition, const std::function<void()>& body) {
  llvm::BasicBlock* before = builder_.mark();
  builder_.when(condition, [&] { scope(before, body); });
}

void DimEmitter::fenced(const std::function<void()>& body) {
  const size_t outer = std::exchange(fence_, levels_.size());
  scope(builder_.mark(), body);
  fence_ = outer;
}

Vecs DimEmitter::loop(const Dim& count, const Vecs& initial,
                      const std::function<Vecs(const Dim&, const Vecs&)>& body) {
  if (count.most() <= 0) return initial;
  if (count == 1) return body(0, initial);
  const Vec trips = emit(count);
  llvm::BasicBlock* before = builder_.mark();
  return builder_.loop(trips, initial, [&](const Vec& counter, const Vecs& carried) {
    Vecs next;
    scope(before, [&] {
      if (count.most() > 1) levels_.back().counter = bind_index(counter, count);
      next = body(Dim(levels_.back().counter), carried);
    });
    return next;
  });
}

void DimEmitter::loop(const Dim& count, const std::function<void(const Dim&)>& body) {
  loop(count, {}, [&](const Dim& counter, const Vecs&) { return body(counter), Vecs{}; });
}

}  // namespace ingot::codegen
