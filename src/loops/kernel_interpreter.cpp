// Each expression is worked out for a run of parallel positions at once, as a tensor, so that the evaluator's
// own ops serve. The reduction takes its steps one by one.
#include "loops/kernel_interpreter.h"

#include "ir/primitives.h"
#include "loops/program.h"
#include "support/error.h"

namespace ingot::loops {
namespace {

constexpr int64_t kPositionsAtOnce = 4096;

using Column = std::vector<int64_t>;  // A number for each position of the run.

class KernelInterpreter {
 public:
  KernelInterpreter(const Kernel& kernel, const AxisSizes& sizes,
                    const std::vector<std::span<std::byte>>& buffers)
      : kernel_(kernel), sizes_(sizes), buffers_(buffers), inside_(kernel.inside_reduction()) {
    for (int loop = 0; loop < kernel.loop_count(); ++loop)
      extents_.push_back(std::max<int64_t>(kernel.extent(loop).evaluate(sizes), 0));
  }

  int32_t run() {
    const int64_t positions = product(extents_, 0, kernel_.parallel);
    const int64_t at_once = kernel_.mode == Kernel::Mode::Update ? 1 : kPositionsAtOnce;
    for (int64_t first = 0; first < positions; first += at_once) {
      count_ = std::min(at_once, positions - first);
      set_loops(0, kernel_.parallel, [&](int64_t i) { return first + i; });
      if (kernel_.reduction) reduce();
      if (kernel_.mode != Kernel::Mode::Running) finish();
    }
    return status_;
  }

 private:
  void set_loops(int begin, int end, const std::function<int64_t(int64_t)>& row_major) {
    for (int loop = begin; loop < end; ++loop) {
      const int64_t inner = product(extents_, loop + 1, end);
      Column& column = counters_[kernel_.name(loop)];
      column.resize(count_);
      for (int64_t i = 0; i < count_; ++i) column[i] = row_major(i) / inner % extents_[loop];
    }
    values_.assign(kernel_.exprs.size(), std::nullopt);
  }

  // Sums of floats are kept in float64, as their order is a back end's to choose.
  void reduce() {
    const auto [op, term, start] = *kernel_.reduction;
    const DType dtype = kernel_.term().dtype;
    const DType working = op == ScalarOp::Add && is_float(dtype) ? DType::F64 : dtype;
    Tensor total = (start >= 0 ? value(start) : repeated(identity_of(op, dtype))).cast(working);
    for (int64_t step = 0; step < product(extents_, kernel_.parallel); ++step) {
      set_loops(kernel_.parallel, kernel_.loop_count(), [&](int64_t) { return step; });
      total = apply({op}, {total, value(term).cast(working)}, working);
      if (kernel_.mode != Kernel::Mode::Running) continue;
      total_ = total.cast(dtype);
      finish();
    }
    total_ = total.cast(dtype);
  }

  void finish() {
    for (int expr = 0; expr < std::ssize(kernel_.exprs); ++expr) {
      if (kernel_.exprs[expr].is(ScalarOp::Check) && !inside_[expr]) value(expr);
    }
    std::vector<std::pair<Column, Tensor>> results;
    for (const Kernel::Store& store : kernel_.stores)
      results.emplace_back(column_of(store.address), value(store.value).dense());
    for (size_t number = 0; number < results.size(); ++number) {
      const auto& [addresses, result] = results[number];
      const int size = size_of(result.dtype());
      for (int64_t i = 0; i < count_; ++i)
        std::memcpy(bytes_at(kernel_.stores[number].buffer, addresses[i] * size, size),
                    result.data() + i * size, size);
    }
  }

  std::byte* bytes_at(int buffer, int64_t offset, int size) const {
    if (offset < 0 || offset + size > std::ssize(buffers_[buffer]))
      throw InternalError(
          fmt::format("the kernel of node '{}' goes outside buffer {}", kernel_.origin, buffer));
    return buffers_[buffer].data() + offset;
  }

  Column column_of(const AtomRef& atom) {
    const Dim alone(atom);
    if (atom->kind == Atom::Kind::Index) {
      const auto lookup = std::ranges::find(kernel_.lookups, atom->text, &Kernel::Lookup::variable);
      return lookup == kernel_.lookups.end() ? counters_.at(atom->text) : value(lookup->expr).integers();
    }
    const auto is_index = [](const Dim& variable) { return variable.as_atom()->kind == Atom::Kind::Index; };
    if (std::ranges::none_of(alone.variables(), is_index)) return Column(count_, alone.evaluate(sizes_));
    Column left = column_of(atom->left);
    const Column right = column_of(atom->right);
    std::ranges::transform(left, right, left.begin(), [&](int64_t a, int64_t b) {
      return with_operands(*atom, a, atom->kind == Atom::Kind::Quotient ? std::max<int64_t>(b, 1) : b)
          .value();
    });
    return left;
  }

  Column column_of(const Dim& index) {
    Column sum(count_, index.constant_term());
    for (const Dim::Term& term : index.terms()) {
      Column product(count_, term.coefficient);
      for (const AtomRef& atom : term.factors)
        std::ranges::transform(product, column_of(atom), product.begin(), std::multiplies());
      std::ranges::transform(sum, product, sum.begin(), std::plus());
    }
    return sum;
  }

  Tensor repeated(const Tensor& scalar) const { return scalar.view({count_}, {0}, 0); }

  Tensor apply(const Elementwise& op, const std::vector<Tensor>& operands, DType dtype) const {
    return evaluate(op, operands, dtype, {count_});
  }

  Tensor load(const Expr& expr) {
    const Column addresses = column_of(expr.index);
    Tensor loaded(expr.word ? DType::I32 : expr.dtype, {count_});
    const int size = size_of(loaded.dtype());
    for (int64_t i = 0; i < count_; ++i)
      std::memcpy(loaded.data() + i * size, bytes_at(expr.buffer, addresses[i] * size_of(expr.dtype), size),
                  size);
    return loaded;
  }

  Tensor dot_bytes(const Tensor& unsigned_words, const Tensor& signed_words) const {
    Column sums(count_);
    for (int64_t i = 0; i < count_; ++i) {
      for (int shift = 0; shift < 32; shift += 8)
        sums[i] += wrap_to(DType::U8, unsigned_words.integer(i) >> shift) *
                   wrap_to(DType::I8, signed_words.integer(i) >> shift);
    }
    return Tensor::from_integers(DType::I32, {count_}, sums);
  }

  Tensor apply(const Expr& expr) {
    std::vector<Tensor> operands;
    for (const int operand : expr.operands) operands.push_back(value(operand));
    if (kernel_.byte_dots && &expr == &kernel_.term()) return dot_bytes(operands[0], operands[1]);
    if (expr.op == ScalarOp::Check) {
      if (std::ranges::count(operands[0].integers(), 0) > 0)
        status_ = std::min(status_, static_cast<int32_t>(operands[1].integer(0)));
      return operands[0];
    }
    // A contraction's factors may be narrower than their product.
    for (size_t i = 0; expr.op == ScalarOp::Mul && i < operands.size(); ++i)
      operands[i] = operands[i].cast(expr.dtype);
    return apply({expr.op, operands[0].dtype(), expr.dtype}, operands, expr.dtype);
  }

  Tensor compute(const Expr& expr) {
    switch (expr.kind) {
      case Expr::Kind::Literal: return repeated(expr.literal.value_or(Tensor()));
      case Expr::Kind::Index:
        return Tensor::from_integers(DType::I64, {count_}, column_of(expr.index)).cast(expr.dtype);
      case Expr::Kind::Load: return load(expr);
      case Expr::Kind::Apply: return apply(expr);
      case Expr::Kind::Total: break;
    }
    return total_;
  }

  Tensor value(int expr) {
    std::optional<Tensor>& known = values_[expr];
    if (!known) known = compute(kernel_.exprs[expr]);
    return *known;
  }

  const Kernel& kernel_;
  const AxisSizes& sizes_;
  const std::vector<std::span<std::byte>>& buffers_;
  std::vector<bool> inside_;
  Extents extents_;
  int64_t count_ = 0;  // Of the positions in the run.
  std::map<std::string, Column> counters_;
  std::vector<std::optional<Tensor>> values_;
  Tensor total_;
  int32_t status_ = kNoFailure;
};

}  // namespace

int32_t interpret(const Kernel& kernel, const AxisSizes& sizes,
                  const std::vector<std::span<std::byte>>& buffers) {
  return KernelInterpreter(kernel, sizes, buffers).run();
}

}  // namespace ingot::loops
