#include "codegen/tile_evaluator.h"

#include <set>

#include "codegen/elementwise.h"
#include "codegen/fused_sum.h"
#include "support/error.h"

namespace ingot::codegen {
namespace {

using loops::Expr;

// The index variable that stands for a vector's lane.
const std::string kLane = "#lane";

// These have no branches, so several vectors can go through them side by side.
bool interleaves(const Expr& expr) {
  return expr.is_maths() && expr.dtype == DType::F32 &&
         info_of(expr.op).cost <= info_of(ScalarOp::Erfc).cost && expr.operands.size() == 1;
}

// Column c of the result is element c of each row. Rows i, i + 4, ... share a register, so that no shuffle
// crosses 128 bits.
Vecs transposed(const Vecs& rows) {
  constexpr int kSide = cpu::kTransposedColumns;
  const int lanes = static_cast<int>(rows.size());
  Vecs packed;
  for (int first = 0; first < kSide; ++first) {
    Vecs together;
    for (int row = first; row < lanes; row += kSide) together.push_back(rows[row]);
    packed.push_back(joined_vectors(together));
  }
  const auto in_each_group = [&](const Vec& a, const Vec& b, const std::array<int, kSide>& picks) {
    std::vector<int> order(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const int pick = picks[lane % kSide];
      order[lane] = pick / kSide * lanes + lane / kSide * kSide + pick % kSide;
    }
    return permute(a, b, order);
  };
  Vecs columns;
  for (const std::array<int, kSide>& half : {std::array{0, 4, 1, 5}, std::array{2, 6, 3, 7}}) {
    const Vecs pairs{in_each_group(packed[0], packed[1], half), in_each_group(packed[2], packed[3], half)};
    columns.push_back(in_each_group(pairs[0], pairs[1], {0, 1, 4, 5}));
    columns.push_back(in_each_group(pairs[0], pairs[1], {2, 3, 6, 7}));
  }
  return columns;
}

Dim at_first_lane(const Dim& index) { return index.substitute({{kLane, 0}}); }

}  // namespace

TileEvaluator::TileEvaluator(const cpu::VectorKernel& kernel, DimEmitter& dims, VectorBuilder& builder,
                             std::vector<Pointer> buffers, Pointer status, bool calls_maths)
    : kernel_(kernel),
      dims_(dims),
      builder_(builder),
      buffers_(std::move(buffers)),
      status_(status),
      dependences_(kernel.dependences()),
      users_(count_users(kernel)),
      calls_maths_(calls_maths),
      blocks_(kernel.loops.size()) {}

std::vector<Cell> TileEvaluator::cells(loops::LoopSet loops, const Cell& base) const {
  std::vector<int> order = axis_range(0, kernel_.loop_count());
  std::ranges::sort(order, {}, [&](int loop) { return std::pair(loop == kernel_.vector_loop, loop); });
  std::vector<Cell> found{base};
  for (const int loop : order) {
    if (!loops::has(loops, loop)) continue;
    for (Cell cell : std::exchange(found, {})) {
      for (cell[loop] = 0; cell[loop] < blocks_[loop].count; ++cell[loop]) found.push_back(cell);
    }
  }
  return found;
}

const Lanes& TileEvaluator::lanes_at(const Cell& cell) const {
  static const Lanes kScalar;
  if (kernel_.vector_loop < 0) return kScalar;
  const Block& block = blocks_[kernel_.vector_loop];
  return cell[kernel_.vector_loop] == block.count - 1 ? block.last : block.whole;
}

TileEvaluator::Key TileEvaluator::key_of(int expr, Cell cell) const {
  for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
    if (!loops::has(dependences_[expr], loop)) cell[loop] = 0;
  }
  return {expr, std::move(cell)};
}

void TileEvaluator::scope(const std::function<void()>& body) {
  const auto saved = std::tuple(values_, broadcasts_, lookups_);
  body();
  std::tie(values_, broadcasts_, lookups_) = saved;
}

void TileEvaluator::forget(int loop) {
  std::erase_if(values_,
                [&](const auto& known) { return loops::has(dependences_[known.first.first], loop); });
}

// A kernel's index in terms of the emitted loops' counters, the lane and the values looked up.
Dim TileEvaluator::position(const Dim& index, const Cell& cell) {
  std::map<std::string, Dim> values;
  for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
    const Dim lane = loop == kernel_.vector_loop ? Dim::index(kLane, lanes_at(cell).count) : 0;
    values[kernel_.name(loop)] = blocks_[loop].origin + int64_t{cell[loop]} * blocks_[loop].stride + lane;
  }
  return index.substitute([&](const Atom& variable) -> std::optional<Dim> {
    const auto lookup = std::ranges::find(kernel_.lookups, variable.text, &loops::Kernel::Lookup::variable);
    if (lookup == kernel_.lookups.end())
      return values.contains(variable.text) ? std::optional(values[variable.text]) : std::nullopt;
    const Vec found = value(lookup->expr, cell);
    const auto [bound, added] = lookups_.try_emplace({found.ir, variable.text});
    if (added) bound->second = dims_.bind_index(found, variable.left);
    if (added && found.lanes > 1) vector_lookups_.push_back(bound->second.text());
    return bound->second;
  });
}

std::optional<Dim> TileEvaluator::lane_stride(const Dim& address) const {
  const bool looks_up =
      std::ranges::any_of(vector_lookups_, [&](const std::string& name) { return address.mentions(name); });
  return looks_up ? std::nullopt : address.coefficient_of(kLane);
}

Vec TileEvaluator::index_vector(const Dim& index, const Lanes& lanes, DType dtype) {
  const std::optional<Dim> stride = lane_stride(index);
  if (stride && stride->is_constant()) {
    const Vec first = convert(dims_.emit(at_first_lane(index)), dtype);
    return *stride == 0 ? first : first + builder_.ramp(dtype, lanes.width, 0, stride->value());
  }
  const Dim lane = dims_.bind_index(builder_.ramp(DType::I64, lanes.width), lanes.count);
  return convert(dims_.emit(index.substitute({{kLane, lane}})), dtype);
}

Vec TileEvaluator::load(int number, const Cell& cell) {
  const Expr& expr = kernel_.exprs[number];
  const Dim address = position(expr.index, cell);
  const Lanes& lanes = lanes_at(cell);
  const Pointer base = buffers_[expr.buffer];
  const std::optional<Dim> stride = lane_stride(address);
  if (!stride || !stride->is_constant())
    return builder_.gather(base, expr.dtype, index_vector(address, lanes, DType::I64), lanes);

  const int64_t step = stride->value();
  const Pointer first = dims_.address(base, expr.dtype, at_first_lane(address));
  if (step == 0) return builder_.load(first, expr.word ? DType::I32 : expr.dtype);
  if (step == 1)
    return builder_.load(first, expr.dtype, kernel_.is_padded(number) ? Lanes{lanes.width} : lanes);
  if (lanes.mask || std::abs(step) > kMachine.widest_shuffled_stride) {
    return builder_.gather(first, expr.dtype, builder_.ramp(DType::I64, lanes.width, 0, step), lanes);
  }
  const int reach = (lanes.count - 1) * static_cast<int>(step);
  const int lowest = std::min(reach, 0);
  const int span = std::abs(reach) + 1;
  const Vec all = builder_.load(builder_.advance(first, expr.dtype, lowest), expr.dtype,
                                {static_cast<int>(std::bit_ceil<unsigned>(span)), span});
  std::vector<int> order(lanes.width);
  for (int lane = 0; lane < lanes.count; ++lane) order[lane] = lane * static_cast<int>(step) - lowest;
  return permute(all, all, order);
}

// Loads the vectors of four neighbouring cells at once, as rows that are then transposed.
bool TileEvaluator::load_block(int number, Cell cell) {
  const Expr& expr = kernel_.exprs[number];
  const Lanes& lanes = lanes_at(cell);
  if (kernel_.reduction || lanes.mask || lanes.width < cpu::kTransposedColumns || size_of(expr.dtype) != 4)
    return false;
  const int loop = transposing_loop(kernel_, expr.index, kernel_.vector_loop);
  if (loop < 0 || blocks_[loop].count != cpu::kTransposedColumns ||
      kernel_.mode != loops::Kernel::Mode::Plain)
    return false;
  cell[loop] = 0;
  const Dim address = position(expr.index, cell);
  Vecs rows;
  for (int lane = 0; lane < lanes.width; ++lane) {
    const Dim start = address.substitute({{kLane, std::min(lane, lanes.count - 1)}});
    rows.push_back(builder_.load(dims_.address(buffers_[expr.buffer], expr.dtype, start), expr.dtype,
                                 {cpu::kTransposedColumns}));
  }
  for (const Vec& column : transposed(rows)) {
    values_[key_of(number, cell)] = column;
    ++cell[loop];
  }
  return true;
}

void TileEvaluator::interleave_maths(const std::vector<Cell>& cells, int most_vectors) {
  if (calls_maths_ || std::ranges::none_of(kernel_.exprs, &Expr::is_maths) || most_vectors == 1) return;
  // Functions at one depth do not depend on each other.
  std::map<std::pair<int, ScalarOp>, std::set<Key>> batches;
  std::vector<int> depths(kernel_.exprs.size());
  const std::vector<bool> needed = kernel_.in_epilogue();
  for (int number = 0; number < std::ssize(depths); ++number) {
    for (const int input : kernel_.inputs_of(number))
      depths[number] = std::max(depths[number], depths[input]);
    if (!needed[number] || !interleaves(kernel_.exprs[number])) continue;
    std::set<Key>& batch = batches[{++depths[number], kernel_.exprs[number].op}];
    for (const Cell& cell : cells) batch.insert(key_of(number, cell));
  }
  for (const auto& [kind, batch] : batches) {
    std::map<int, std::vector<std::pair<Key, Vec>>> by_width;
    for (const Key& key : batch) {
      const Vec operand = value(kernel_.exprs[key.first].operands[0], key.second);
      auto& waiting = by_width[operand.lanes];
      waiting.emplace_back(key, operand);
      if (std::ssize(waiting) == most_vectors) apply_together(kind.second, std::exchange(waiting, {}));
    }
    for (const auto& [lanes, waiting] : by_width) apply_together(kind.second, waiting);
  }
}

// LLVM splits the wide vector again, and leaves the instructions of its parts interleaved.
void TileEvaluator::apply_together(ScalarOp op, const std::vector<std::pair<Key, Vec>>& operands) {
  if (operands.size() < 2) return;
  Vecs parts(std::bit_ceil(operands.size()), operands.back().second);
  for (size_t i = 0; i < operands.size(); ++i) parts[i] = operands[i].second;
  const Vec results = emit_elementwise(op, {joined_vectors(parts)}, DType::F32);
  const int lanes = parts[0].lanes;
  for (int i = 0; i < std::ssize(operands); ++i)
    values_[operands[i].first] = permute(results, results, axis_range(i * lanes, (i + 1) * lanes));
}

void TileEvaluator::store(const Cell& cell) {
  for (int number = 0; status_.ir && number < std::ssize(kernel_.exprs); ++number) {
    if (kernel_.exprs[number].is(ScalarOp::Check)) value(number, cell);
  }
  for (int number = 0; kernel_.stores.size() > 1 && number < std::ssize(kernel_.exprs); ++number) {
    const Expr& expr = kernel_.exprs[number];
    const bool overwritten =
        std::ranges::count(kernel_.stores, expr.buffer, &loops::Kernel::Store::buffer) > 0;
    if (expr.kind == Expr::Kind::Load && overwritten) value(number, cell);
  }
  for (const loops::Kernel::Store& one : kernel_.stores) store(one, cell);
}

void TileEvaluator::store(const loops::Kernel::Store& store, const Cell& cell) {
  const Vec result = value(store.value, cell);
  const Dim address = position(store.address, cell);
  const Lanes lanes = kernel_.vector_loop < kernel_.parallel ? lanes_at(cell) : Lanes{};
  const Pointer base = buffers_[store.buffer];
  const std::optional<Dim> stride = lane_stride(address);
  if (!stride || !stride->is_constant())
    return builder_.scatter(base, index_vector(address, lanes, DType::I64), result, lanes);
  const Pointer first = dims_.address(base, result.dtype, at_first_lane(address));
  if (*stride == 1 || lanes.width == 1) return builder_.store(first, result, lanes);
  builder_.scatter(first, builder_.ramp(DType::I64, lanes.width, 0, stride->value()), result, lanes);
}

Vec TileEvaluator::apply(const Expr& expr, const Cell& cell) {
  if (const Vec sum = fused_sum(kernel_, users_, expr, [&](int operand) { return value(operand, cell); }))
    return sum;
  if (expr.op == ScalarOp::Add && kernel_.exprs[expr.operands[0]].is(ScalarOp::MulAddHigh) &&
      kernel_.exprs[expr.operands[1]].literal) {
    Vecs parts;
    for (const int operand : kernel_.exprs[expr.operands[0]].operands) parts.push_back(value(operand, cell));
    return mul_add_high(parts[0], parts[1], parts[2], value(expr.operands[1], cell));
  }
  Vecs operands;
  for (const int operand : expr.operands) operands.push_back(value(operand, cell));
  // A contraction's factors may be narrower than their product.
  if (expr.op == ScalarOp::Mul) return convert(operands[0], expr.dtype) * convert(operands[1], expr.dtype);
  if (calls_maths_ && expr.is_maths()) {
    return builder_.call_shared(info_of(expr.op).name, operands,
                                [&](const Vecs& own) { return emit_elementwise(expr.op, own, expr.dtype); });
  }
  if (expr.op != ScalarOp::Check) return emit_elementwise(expr.op, operands, expr.dtype);
  const Vec fails = ~operands[0];
  builder_.when(any(fails.lanes == 1 ? fails : fails & builder_.mask_of(lanes_at(cell))),
                [&] { builder_.store(status_, lesser(builder_.load(status_, DType::I32), operands[1])); });
  return operands[0];
}

Vec TileEvaluator::compute(int number, const Cell& cell) {
  const Expr& expr = kernel_.exprs[number];
  switch (expr.kind) {
    case Expr::Kind::Literal: return builder_.element(expr.literal.value_or(Tensor()));
    case Expr::Kind::Index: return index_vector(position(expr.index, cell), lanes_at(cell), expr.dtype);
    case Expr::Kind::Load: return load_block(number, cell) ? value(number, cell) : load(number, cell);
    case Expr::Kind::Apply: return apply(expr, cell);
    case Expr::Kind::Total: break;
  }
  throw InternalError("a total is read only once it is set");
}

Vec TileEvaluator::value(int expr, const Cell& cell) {
  const Key key = key_of(expr, cell);
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  const Vec computed = compute(expr, cell);
  return values_[key] = computed;
}

Vec TileEvaluator::wide_value(int expr, const Cell& cell, int lanes) {
  const Vec narrow = value(expr, cell);
  Vec& wide = broadcasts_[{narrow.ir, lanes}];
  if (!wide || wide.dtype != narrow.dtype) wide = broadcast(narrow, lanes);
  return wide;
}

Pointer TileEvaluator::address(int expr, const Cell& cell) {
  const Expr& load = kernel_.exprs[expr];
  return dims_.address(buffers_[load.buffer], load.dtype, at_first_lane(position(load.index, cell)));
}

Vec TileEvaluator::load_run(int expr, const Cell& cell, const Lanes& lanes) {
  return builder_.load(address(expr, cell), kernel_.exprs[expr].dtype, lanes);
}

void TileEvaluator::load_ahead_of(loops::LoopSet loops) {
  const std::vector<bool> needed = kernel_.in_epilogue();
  for (int expr = 0; expr < std::ssize(needed); ++expr) {
    if (!needed[expr] || kernel_.exprs[expr].kind != Expr::Kind::Load || (dependences_[expr] & loops) != 0)
      continue;
    for (const Cell& cell : cells(dependences_[expr], Cell(kernel_.loops.size()))) value(expr, cell);
  }
}

void TileEvaluator::set_total(const Cell& cell, const Vec& total) {
  const auto expr = std::ranges::find(kernel_.exprs, Expr::Kind::Total, &Expr::kind);
  if (expr != kernel_.exprs.end())
    values_[key_of(static_cast<int>(expr - kernel_.exprs.begin()), cell)] = total;
}

}  // namespace ingot::codegen
