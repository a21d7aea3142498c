#include "codegen/gpu/thread_tile.h"

#include "codegen/elementwise.h"
#include "codegen/fused_sum.h"
#include "codegen/gpu/vectors.h"
#include "support/error.h"

namespace ingot::codegen {

using loops::Expr;

CellLine CellLine::of_runs(const BlockFrame& frame, const Shape& runs, int run, const Dim& extent) {
  const auto within = [&](const Dim& place, const Dim& end) {
    return surely_at_most(place + 1, end) ? place
                                          : frame.dims.bind_index(frame.dims.emit(min(place, end - 1)), end);
  };
  const std::optional<Dim> whole_runs = exact_div(extent, run);
  CellLine line;
  for (const Dim& number : runs) {
    const Dim safe_run = whole_runs ? within(number, *whole_runs) : 0;
    for (int cell = 0; cell < run; ++cell) {
      const Dim place = number * run + cell;
      line.places.push_back(place);
      line.safe.push_back(whole_runs ? safe_run * run + cell : within(place, extent));
      line.slack.push_back(whole_runs ? *whole_runs - 1 - number : extent - 1 - place);
    }
  }
  return line;
}

CellLine CellLine::from(const Dim& first, int cells) {
  CellLine line{.slack = Shape(cells)};
  for (int cell = 0; cell < cells; ++cell) line.places.push_back(first + cell);
  line.safe = line.places;
  return line;
}

ThreadTile::ThreadTile(const BlockFrame& frame, const loops::Kernel& kernel, const gpu::Tiling& tiling)
    : frame_(frame),
      kernel_(kernel),
      tiling_(tiling),
      dependences_(kernel.dependences()),
      users_(count_users(kernel)),
      lines_(kernel.loops.size(), CellLine::from(0, 1)) {}

void ThreadTile::set_line(int loop, CellLine line) {
  lines_[loop] = std::move(line);
  std::erase_if(values_,
                [&](const auto& known) { return loops::has(dependences_[known.first.first], loop); });
}

ThreadTile::Cells ThreadTile::cells(int end) const {
  Cells found{Cell(lines_.size())};
  for (int loop = 0; loop < end; ++loop) {
    for (Cell cell : std::exchange(found, {})) {
      for (cell[loop] = 0; cell[loop] < std::ssize(lines_[loop].places); ++cell[loop]) found.push_back(cell);
    }
  }
  return found;
}

Shape ThreadTile::slacks(const Cell& cell) const {
  Shape all;
  for (int loop = 0; loop < kernel_.parallel; ++loop) all.push_back(lines_[loop].slack[cell[loop]]);
  return all;
}

void ThreadTile::scope(const std::function<void()>& body) {
  const auto saved = std::tuple(values_, lookups_, lines_);
  body();
  std::tie(values_, lookups_, lines_) = saved;
}

ThreadTile::Key ThreadTile::key_of(int expr, Cell cell) const {
  for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
    if (!loops::has(dependences_[expr], loop)) cell[loop] = 0;
  }
  return {expr, std::move(cell)};
}

Dim ThreadTile::position(const Dim& index, const Cell& cell, bool is_safe) {
  return index.substitute([&](const Atom& variable) -> std::optional<Dim> {
    for (int loop = 0; loop < kernel_.loop_count(); ++loop) {
      if (kernel_.name(loop) == variable.text)
        return (is_safe || loop >= kernel_.parallel ? lines_[loop].safe : lines_[loop].places)[cell[loop]];
    }
    const auto lookup = std::ranges::find(kernel_.lookups, variable.text, &loops::Kernel::Lookup::variable);
    if (lookup == kernel_.lookups.end()) return std::nullopt;
    const Vec found = value(lookup->expr, cell);
    const auto [bound, added] = lookups_.try_emplace({found.ir, variable.text});
    if (added) bound->second = frame_.dims.bind_index(found, variable.left);
    return bound->second;
  });
}

void ThreadTile::load_together(int number) {
  const Expr& load = kernel_.exprs[number];
  std::vector<Key> keys;
  std::set<Key> seen;
  Shape addresses;
  for (const Cell& cell : *together_) {
    const Key key = key_of(number, cell);
    if (values_.contains(key) || !seen.insert(key).second) continue;
    keys.push_back(key);
    addresses.push_back(position(load.index, cell, !tiling_.overruns.contains(number)));
  }
  const Vecs loaded = load_elements(frame_, frame_.buffers.at(load.buffer), load.dtype, addresses);
  for (size_t i = 0; i < keys.size(); ++i) values_[keys[i]] = loaded[i];
}

Vec ThreadTile::apply(const Expr& expr, const Cell& cell) {
  if (const Vec sum = fused_sum(kernel_, users_, expr, [&](int operand) { return value(operand, cell); }))
    return sum;
  Vecs operands;
  for (const int operand : expr.operands) operands.push_back(value(operand, cell));
  // A contraction's factors may be narrower than their product.
  if (expr.op == ScalarOp::Mul) return convert(operands[0], expr.dtype) * convert(operands[1], expr.dtype);
  if (expr.op != ScalarOp::Check) return emit_elementwise(expr.op, operands, expr.dtype);
  frame_.builder.when(~operands[0], [&] { frame_.report(operands[1], operands[2]); });
  return operands[0];
}

Vec ThreadTile::value(int number, const Cell& cell) {
  const Key key = key_of(number, cell);
  if (const auto known = values_.find(key); known != values_.end()) return known->second;
  const Expr& expr = kernel_.exprs[number];
  Vec computed;
  switch (expr.kind) {
    case Expr::Kind::Literal: return frame_.builder.element(expr.literal.value_or(Tensor()));
    case Expr::Kind::Load: return load_together(number), values_.at(key);
    case Expr::Kind::Index: computed = frame_.dims.emit(position(expr.index, cell, true), expr.dtype); break;
    case Expr::Kind::Apply: computed = apply(expr, cell); break;
    case Expr::Kind::Total: throw InternalError("a total is read only once it is set");
  }
  return values_[key] = computed;
}

Vecs ThreadTile::values(int expr, const Cells& cells) {
  together_ = &cells;
  Vecs found;
  for (const Cell& cell : cells) found.push_back(value(expr, cell));
  return found;
}

void ThreadTile::preload() {
  const std::vector<bool> needed = kernel_.in_epilogue();
  for (int number = 0; number < std::ssize(needed); ++number) {
    const Expr& load = kernel_.exprs[number];
    // It must be there even for a thread that has nothing to do.
    const auto always_runs = [](const Dim& variable) {
      return variable.as_atom()->kind == Atom::Kind::Index && variable.as_atom()->left.least() > 0;
    };
    if (needed[number] && load.kind == Expr::Kind::Load && frame_.buffers.at(load.buffer).is_constant &&
        !kernel_.looks_up(load.index) && !load.index.is_constant() &&
        std::ranges::all_of(load.index.variables(), always_runs))
      values(number, cells(kernel_.parallel));
  }
}

void ThreadTile::compute_invariants() {
  const std::vector<bool> inside = kernel_.inside_reduction();
  for (int expr = 0; expr < std::ssize(inside); ++expr) {
    if (inside[expr] && (dependences_[expr] & ~kernel_.parallel_loops()) == 0)
      values(expr, cells(kernel_.parallel));
  }
}

// Everything is loaded before anything is stored, since a position may overwrite what it reads.
void ThreadTile::store(const Cells& cells, const Vecs& totals) {
  for (int number = 0; number < std::ssize(kernel_.exprs); ++number) {
    for (size_t i = 0; kernel_.exprs[number].kind == Expr::Kind::Total && i < cells.size(); ++i)
      values_[key_of(number, cells[i])] = totals[i];
    if (kernel_.exprs[number].is(ScalarOp::Check)) values(number, cells);
  }
  std::vector<Shape> guards;
  for (const Cell& cell : cells) {
    const Shape first = slacks(cells[0]);
    std::erase_if(guards.emplace_back(slacks(cell)),
                  [&](const Dim& slack) { return std::ranges::count(first, slack) > 0; });
  }
  std::vector<std::pair<Vecs, Shape>> results;
  for (const loops::Kernel::Store& one : kernel_.stores) {
    results.push_back({values(one.value, cells), {}});
    for (const Cell& cell : cells) results.back().second.push_back(position(one.address, cell, false));
  }
  for (size_t i = 0; i < results.size(); ++i)
    store_elements(frame_, frame_.buffers.at(kernel_.stores[i].buffer), results[i].first, results[i].second,
                   guards);
}

// A run of neighbours at a time, so that few values are live at once, and a cell past the end repeats only a
// load of its own thread.
void ThreadTile::finish_runs(const Cells& cells, const Vecs& totals) {
  std::map<Cell, Axes> runs;
  Axes along = tiling_.order;
  std::erase_if(along, [&](int loop) { return tiling_.cuts[loop].run == 1; });
  for (int i = 0; i < std::ssize(cells); ++i) {
    Cell first = cells[i];
    if (!along.empty()) first[along[0]] -= first[along[0]] % tiling_.cuts[along[0]].run;
    runs[first].push_back(i);
  }
  for (const auto& [first, members] : runs) {
    Cells own;
    Vecs own_totals;
    for (const int i : members) {
      own.push_back(cells[i]);
      if (!totals.empty()) own_totals.push_back(totals[i]);
    }
    const Vec is_within = frame_.all_hold(slacks(first));
    if (known_constant(is_within) == 1.0) {
      store(own, own_totals);
    } else {
      frame_.when(is_within, [&] { scope([&] { store(own, own_totals); }); });
    }
  }
}

// The totals move up by a row in each round, so that a long epilogue is emitted once and not for each.
void ThreadTile::finish_in_loop(const Vecs& totals) {
  const int loop = tiling_.order[1];
  const Cells all = cells(kernel_.parallel);
  const Shape places = lines_[loop].places;
  Vecs by_row;
  for (int row = 0; row < std::ssize(places); ++row) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i][loop] == row) by_row.push_back(totals[i]);
    }
  }
  const size_t in_row = all.size() / places.size();
  frame_.dims.loop(std::ssize(places), by_row, [&](const Dim& row, const Vecs& now) {
    scope([&] {
      set_line(loop, CellLine::of_runs(frame_, {places[0] + row * (places[1] - places[0])}, 1,
                                       kernel_.extent(loop)));
      frame_.dims.fenced([&] { finish_runs(cells(kernel_.parallel), part(now, 0, in_row)); });
    });
    return joined(part(now, in_row), part(now, now.size() - in_row));
  });
}

void ThreadTile::finish(const Vecs& totals) {
  frame_.dims.fenced([&] {
    tiling_.rolls_epilogue ? finish_in_loop(totals) : finish_runs(cells(kernel_.parallel), totals);
  });
}

}  // namespace ingot::codegen
