#include "import/onnx/call.h"

#include "import/onnx/interpreter.h"

namespace ingot::onnx {

using proto::Attribute;

Value tensor_in(const Datum& datum) {
  require(std::holds_alternative<Value>(datum), "a tensor is needed where there is {}",
          std::holds_alternative<Sequence>(datum) ? "a sequence" : "nothing");
  return std::get<Value>(datum);
}

Values tensors_in(const Data& data) {
  Values tensors(data.size());
  std::ranges::transform(data, tensors.begin(), tensor_in);
  return tensors;
}

size_t Subgraph::output_count() const { return graph.output_size(); }

Data Subgraph::operator()(const Data& arguments) const {
  Data results = around.interpreter.run_subgraph(graph, around, arguments);
  if (const auto poison = around.interpreter.faults.poison_in(results)) throw Poison(*poison);
  return results;
}

int64_t Call::opset() const { return scope_.opset; }

bool Call::has(size_t position) const {
  return position < inputs.size() && !std::holds_alternative<std::monostate>(inputs[position]);
}

Value Call::operator[](size_t position) const {
  require(has(position), "input {} is missing", position);
  return tensor_in(inputs[position]);
}

const Values& Call::sequence(size_t position) const {
  require(has(position) && std::holds_alternative<Sequence>(inputs[position]), "input {} must be a sequence",
          position);
  return std::get<Sequence>(inputs[position]).items;
}

const Attribute* Call::find(std::string_view name) const {
  known_.emplace(name);
  const auto found = std::ranges::find(node_.attribute(), name, &Attribute::name);
  return found == node_.attribute().end() ? nullptr : scope_.resolve(*found);
}

const Attribute* Call::find(std::string_view name, int type, bool required) const {
  const Attribute* found = find(name);
  require(found || !required, "the attribute '{}' is missing", name);
  if (found && found->type() != type) {
    fail("the attribute '{}' is {}, not {}", name, Attribute::Type_Name(found->type()),
         Attribute::Type_Name(static_cast<Attribute::Type>(type)));
  }
  return found;
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  const Attribute* found = find(name, Attribute::INT, !fallback);
  return found ? found->i() : fallback.value_or(0);
}

bool Call::flag(std::string_view name, bool fallback) const {
  const int64_t value = integer(name, fallback);
  require(value == 0 || value == 1, "{} = {} is neither 0 nor 1", name, value);
  return value == 1;
}

int Call::axis(int rank, std::optional<int64_t> fallback, std::string_view name) const {
  return normalize_axis(integer(name, fallback), rank);
}

double Call::real(std::string_view name, std::optional<float> fallback) const {
  const Attribute* found = find(name, Attribute::FLOAT, !fallback);
  return found ? found->f() : fallback.value_or(0);
}

std::string Call::text(std::string_view name) const { return find(name, Attribute::STRING, true)->s(); }

std::string Call::choice(std::string_view name, std::initializer_list<const char*> choices) const {
  std::string value = has_attribute(name) ? text(name) : *choices.begin();
  require(std::ranges::find(choices, value) != choices.end(), "{} = '{}' is not supported; it may be {}",
          name, value, fmt::join(choices, ", "));
  return value;
}

Extents Call::integers(std::string_view name) const {
  const Attribute* found = find(name, Attribute::INTS, false);
  return found ? Extents(found->ints().begin(), found->ints().end()) : Extents();
}

std::vector<double> Call::reals(std::string_view name) const {
  const Attribute* found = find(name, Attribute::FLOATS, false);
  return found ? std::vector<double>(found->floats().begin(), found->floats().end()) : std::vector<double>();
}

std::vector<std::string> Call::texts(std::string_view name) const {
  const Attribute* found = find(name, Attribute::STRINGS, false);
  if (!found) return {};
  return {found->strings().begin(), found->strings().end()};
}

Extents Call::integers(std::string_view name, size_t count, int64_t fallback) const {
  Extents values = integers(name);
  if (values.empty()) values.assign(count, fallback);
  require(values.size() == count, "'{}' has {} elements, not {}", name, values.size(), count);
  return values;
}

Tensor Call::tensor(std::string_view name) const {
  return scope_.interpreter.tensors.read(find(name, Attribute::TENSOR, true)->t());
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  return fallback && integer(name, 0) == 0 ? *fallback : dtype_numbered(integer(name));
}

Subgraph Call::subgraph(std::string_view name) const {
  return {find(name, Attribute::GRAPH, true)->g(), scope_};
}

std::vector<Dim> Call::sizes(std::string_view name, size_t position) const {
  return has(position) ? dims_of((*this)[position]) : shape_of(integers(name));
}

Axes Call::axes(int rank, size_t position) const {
  Axes found = normalize_axes(has(position) ? integers_of((*this)[position]) : integers("axes"), rank);
  require(std::set(found.begin(), found.end()).size() == found.size(), "the axes [{}] repeat",
          fmt::join(found, ", "));
  return found;
}

RandomState& Call::random_state() const { return scope_.interpreter.random; }

NodePath Call::path() const { return joined(scope_.interpreter.callers, NodePath{&node_}); }

void Call::check_attributes_known() const {
  for (const Attribute& attribute : node_.attribute()) {
    require(known_.contains(attribute.name()) || !scope_.resolve(attribute),
            "the attribute '{}' is not supported", attribute.name());
  }
}

Poison Call::fault(const Error& error) const {
  return scope_.interpreter.faults.add(obstacle_at(node_, scope_, error));
}

Poison Call::both(Poison first, Poison second) const {
  return scope_.interpreter.faults.add({}, {first, second});
}

}  // namespace ingot::onnx
