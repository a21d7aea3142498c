// What follows a lookup in a constant table can be done once for each row of the table, when compiling:
//
//     f(table[i], c)   becomes   f(table, c)[i]
//     table[i][j]      becomes   table[i[j]]
#include "ir/builder.h"
#include "ir/ops.h"
#include "ir/rewrite.h"
#include "passes/costs.h"
#include "passes/growth.h"
#include "passes/passes.h"

namespace ingot {
namespace {

// Bounds the compile time.
constexpr double kMostFoldedElements = 1 << 20;

// The value table[index], whose axes are those of the index and then those of a row.
struct TableLookup {
  Value table, index;
  bool exclusive;  // Nothing else reads the table, so a new one takes its place.

  Shape row() const { return part(table.shape(), 1); }
};

class TableFolder {
 public:
  explicit TableFolder(const Site& site) : site_(site) {}

  Value fold() const {
    if (site_.node.as<Elementwise>()) return fold_function();
    const auto* op = site_.node.as<Gather>();
    const auto lookup = op ? lookup_behind(site_.operands[0]) : std::nullopt;
    if (!lookup || site_.operands.size() > 2 || op->axis >= lookup->index.rank() ||
        lookup->index.dim(op->axis).least() < 1)
      return {};
    return gather(lookup->table, {gather(lookup->index, {site_.operands[1]}, op->axis, op->batch_rank)}, 0);
  }

 private:
  static std::optional<TableLookup> reshaped(const TableLookup& lookup, const Shape& shape) {
    for (size_t split = shape.size() + 1; split-- > 0;) {
      if (product(shape, split) != product(lookup.row()) ||
          product(shape, 0, split) != product(lookup.index.shape()))
        continue;
      return TableLookup{reshape(lookup.table, joined(Shape{lookup.table.dim(0)}, part(shape, split))),
                         reshape(lookup.index, part(shape, 0, split)), lookup.exclusive};
    }
    return std::nullopt;
  }

  // Only a view that leaves the rows whole and last.
  static std::optional<TableLookup> viewed(const TableLookup& lookup, const View& whole) {
    const int rank = lookup.index.rank();
    const Shape row = lookup.row();
    if (whole.repeats() || whole.axes.size() < row.size()) return std::nullopt;
    const View leading{part(whole.axes, 0, whole.axes.size() - row.size()), part(whole.starts, 0, rank)};
    for (int i = 0; i < std::ssize(row); ++i) {
      const View::Axis& axis = whole.axes[leading.axes.size() + i];
      if (axis.extent != row[i] || (row[i] != 1 && (axis.source != rank + i || axis.step != 1)))
        return std::nullopt;
    }
    if (std::ranges::any_of(leading.axes, [&](const View::Axis& axis) { return axis.source >= rank; }))
      return std::nullopt;
    return TableLookup{lookup.table, view(lookup.index, leading), lookup.exclusive};
  }

  std::optional<TableLookup> lookup_behind(Value value, int depth = 0) const {
    constexpr int kMostMovements = 4;
    std::optional<TableLookup> lookup;
    if (const auto* op = value.as<Gather>()) {
      const Value table = value.operand(0);
      if (op->axis == 0 && value.node->operands.size() == 2 && table.as<Constant>())
        lookup = {table, value.operand(1), !site_.shared.contains(table)};
    } else if ((value.as<View>() || value.as<Reshape>()) && depth < kMostMovements) {
      lookup = lookup_behind(value.operand(0), depth + 1);
      if (lookup)
        lookup = value.as<View>() ? viewed(*lookup, *value.as<View>()) : reshaped(*lookup, value.shape());
    }
    if (lookup) lookup->exclusive &= !site_.shared.contains(value);
    return lookup;
  }

  // A constant that is the same for every index, as one row.
  static Value constant_row(Value value, int index_rank) {
    const View* spread = value.as<View>();
    if (!value.before<View>().as<Constant>()) return {};
    View row = spread ? *spread : View::identity(value.shape());
    for (const View::Axis& axis : part(row.axes, 0, index_rank)) {
      if (axis.source != View::kRepeat && axis.extent != 1) return {};
    }
    row.axes = part(row.axes, index_rank);
    return view(spread ? value.operand(0) : value, row);
  }

  Value fold_function() const {
    std::vector<std::optional<TableLookup>> lookups;
    std::optional<TableLookup> any;
    for (const Value operand : site_.operands) {
      lookups.push_back(lookup_behind(operand));
      if (lookups.back()) any = lookups.back();
    }
    if (!any) return {};
    const int element_bytes = size_of(site_.node.types[0].dtype);
    const bool replaces_table = any->exclusive && typical_size(any->table.shape()) <= kMostFoldedElements &&
                                element_bytes <= size_of(any->table.dtype()) &&
                                !is_large_and_narrow(any->table);
    if (!replaces_table && typical_size(any->table.shape()) * element_bytes > kSmallTableBytes) return {};

    Values tables;
    for (size_t i = 0; i < lookups.size(); ++i) {
      const std::optional<TableLookup>& lookup = lookups[i];
      if (lookup && (lookup->index != any->index || lookup->table.shape() != any->table.shape())) return {};
      const Value table = lookup ? lookup->table : constant_row(site_.operands[i], any->index.rank());
      if (!table) return {};
      tables.push_back(broadcast_to(table, any->table.shape()));
    }
    const Value table = Builder::current().add(site_.node.primitive, tables);
    return table.as<Constant>() ? gather(table, {any->index}, 0) : Value{};
  }

  const Site& site_;
};

}  // namespace

Graph fold_tables(const Graph& graph) {
  return rewrite(graph, [](const Site& site) { return TableFolder(site).fold(); });
}

}  // namespace ingot
