#include "import/inputs.h"

#include <cctype>
#include <ranges>

#include "import/parse_number.h"
#include "ir/builder.h"
#include "ir/ops.h"
#include "ir/shell.h"

namespace ingot {
namespace {

constexpr std::string_view kBatch = "batch";

// Axis names stand in Dim expressions and in generated headers, so they are identifiers.
std::string as_axis_name(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return !std::isalnum(c); }, '_');
  return text.empty() || std::isdigit(static_cast<unsigned char>(text[0])) ? "n" + text : text;
}

bool parse_element(std::string_view text, Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (text == "true" || text == "True") text = "1";
  if (text == "false" || text == "False") text = "0";
  if (is_float(dtype)) {
    const std::optional<double> real = parse_number<double>(text);
    return real && (tensor.set_real(position, *real), true);
  }
  if (dtype == DType::U64) {
    const std::optional<uint64_t> word = parse_number<uint64_t>(text);
    return word && (tensor.set_integer(position, static_cast<int64_t>(*word)), true);
  }
  const std::optional<int64_t> integer = parse_number<int64_t>(text);
  if (!integer || wrap_to(dtype, *integer) != *integer) return false;
  tensor.set_integer(position, *integer);
  return true;
}

Tensor parse_constant(const std::string& name, const std::string& text, DType dtype,
                      const DeclaredShape& declared) {
  const int64_t count = std::ranges::count(text, ',') + 1;
  Tensor values(dtype, {count});
  int64_t position = 0;
  for (const auto piece : std::views::split(text, ',')) {
    const std::string_view element(piece.begin(), piece.end());
    require(parse_element(element, values, position++), "--const {}: '{}' is not a {}", name, element, dtype);
  }
  require(position == count, "--const {} needs a value", name);
  if (!declared) return count == 1 ? values.reshaped({}) : values;

  // The last open axis takes what the fixed ones leave, and a lone value fills the shape.
  Extents shape;
  for (const DeclaredAxis& axis : *declared) shape.push_back(axis.size.value_or(1));
  for (size_t axis = shape.size(); axis-- > 0 && product(shape) > 0;) {
    if (!(*declared)[axis].size) shape[axis] = std::max<int64_t>(count / product(shape), 1);
  }
  if (count == 1) return values.view(shape, Extents(shape.size()), 0).clone();
  require(product(shape) == count, "--const {}: {} values do not fill the shape {}", name, count,
          shape_of(shape));
  return values.reshaped(shape);
}

void check_fits(const std::string& name, const std::vector<DeclaredAxis>& given,
                const DeclaredShape& declared) {
  if (!declared) return;
  require(given.size() == declared->size(), "input '{}' has {} axes, not {}", name, declared->size(),
          given.size());
  for (size_t axis = 0; axis < given.size(); ++axis) {
    const std::optional<int64_t> fixed = (*declared)[axis].size;
    require(!fixed || given[axis].size == fixed, "the model fixes axis {} of input '{}' at {}", axis, name,
            fixed.value_or(0));
  }
}

// min(m, n) equals n for many different m.
bool has_minimum(const Dim& size) {
  return std::ranges::any_of(size.terms(), [](const Dim::Term& term) {
    return std::ranges::any_of(term.factors,
                               [](const AtomRef& atom) { return atom->kind == Atom::Kind::Minimum; });
  });
}

}  // namespace

Tensor converted_input(const std::string& name, const Tensor& array, DType dtype) {
  const DType from = array.dtype();
  if (is_float(from) && is_float(dtype)) return array.cast(dtype);
  if (from == dtype || !is_integer(from) || !is_integer(dtype)) return array;
  for (const int64_t value : array.integers()) {
    // A uint64 past the range of int64 travels as a negative number.
    const bool changes_sign = value < 0 && (from == DType::U64 || dtype == DType::U64);
    if (!changes_sign && wrap_to(dtype, value) == value) continue;
    fail("input '{}' holds {}, which does not fit the model's {}", name,
         from == DType::U64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value), dtype);
  }
  return array.cast(dtype);
}

std::string InputDeclarer::representative(std::string axis) const {
  while (same_as_.contains(axis)) axis = same_as_.at(axis);
  return axis;
}

Dim InputDeclarer::size_of_axis(const std::string& input, size_t position, const DeclaredAxis& axis) {
  if (axis.size) {
    require(*axis.size >= 0, "input '{}' has an axis of size {}", input, *axis.size);
    return *axis.size;
  }
  const bool invented = axis.name.empty() && position > 0;
  const std::string name = as_axis_name(invented            ? fmt::format("{}_{}", input, position)
                                        : axis.name.empty() ? std::string(kBatch)
                                                            : axis.name);
  if (invented) invented_axes_.insert(name);
  axes_.insert(name);
  const std::string shared = representative(name);
  for (const auto& [fixed, size] : options_.dims) {
    if (as_axis_name(fixed) == name || as_axis_name(fixed) == shared) return size;
  }
  axis_sources_.emplace(shared, std::pair(input, position));
  return Dim::axis(shared, least_[shared]);
}

Value InputDeclarer::declare(const std::string& name, DType dtype, const DeclaredShape& declared) {
  inputs_.insert(name);
  DeclaredShape shape = declared;
  if (const auto feed = std::ranges::find(options_.feeds, name, &Feed::name);
      feed != options_.feeds.end() && feed->shape) {
    check_fits(name, *feed->shape, declared);
    shape = feed->shape;
  }
  if (const auto text = options_.consts.find(name); text != options_.consts.end()) {
    return constant(parse_constant(name, text->second, dtype, shape));
  }
  if (const auto value = options_.values.find(name); value != options_.values.end()) {
    const Tensor array = converted_input(name, value->second, dtype);
    require(array.dtype() == dtype, "input '{}' is {}, but the model takes {}", name, array.dtype(), dtype);
    std::vector<DeclaredAxis> given;
    for (const int64_t size : array.shape()) given.push_back({size, ""});
    check_fits(name, given, shape);
    return constant(array);
  }
  if (const auto rank = options_.ranks.find(name); !shape && rank != options_.ranks.end())
    shape.emplace(rank->second);
  if (!shape) {
    throw Error(
        fmt::format(
            "input '{0}' has no declared shape; give one, such as --feed {1}=batch,16, or a value with "
            "--const {1}=VALUE",
            name, quoted_for_shell(name)),
        {{Need::Kind::InputShape, name}});
  }
  Type type{dtype, {}};
  for (size_t axis = 0; axis < shape->size(); ++axis)
    type.shape.push_back(size_of_axis(name, axis, (*shape)[axis]));
  return Builder::current().add_parameter(type, name);
}

bool InputDeclarer::learn(const std::vector<std::pair<Dim, Dim>>& equations,
                          const std::vector<Dim>& conditions) {
  bool news = false;
  for (const auto& [a, b] : equations) {
    // Sizes such as 4 * m + 1 and 4 * n + 1 are equal if the axes are.
    const std::vector<Dim> axes = (a - b).variables();
    if (axes.size() != 2 || (a - b).substitute({{axes[1].text(), axes[0]}}) != 0) continue;
    if (has_minimum(a - b)) continue;
    std::string kept = representative(axes[0].text());
    std::string dropped = representative(axes[1].text());
    if (kept == dropped) continue;
    if (dropped == kBatch || (invented_axes_.contains(kept) && !invented_axes_.contains(dropped)))
      std::swap(kept, dropped);
    same_as_[dropped] = kept;
    least_[kept] = std::max(least_[kept], least_[dropped]);
    news = true;
  }
  for (const Dim& condition : conditions) {
    const std::vector<Dim> axes = condition.variables();
    if (axes.size() != 1) continue;
    constexpr int64_t kSearched = 1 << 16;
    int64_t size = axes[0].least();
    while (size < kSearched && condition.evaluate({{axes[0].text(), size}}) < 0) ++size;
    int64_t& least = least_[representative(axes[0].text())];
    if (size == kSearched || size <= least) continue;
    least = size;
    news = true;
  }
  return news;
}

void InputDeclarer::check_options_used() const {
  for (const auto& [name, size] : options_.dims) {
    require(axes_.contains(as_axis_name(name)), "--dim {}: the model has no such open axis; it has {}", name,
            axes_.empty() ? "none" : fmt::format("{}", fmt::join(axes_, ", ")));
  }
  for (const auto& [name, text] : options_.consts) {
    require(inputs_.contains(name), "--const {}: the model has no such input; it has {}", name,
            fmt::join(inputs_, ", "));
  }
}

}  // namespace ingot
