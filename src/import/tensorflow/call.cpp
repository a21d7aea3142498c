#include "import/tensorflow/call.h"

#include "import/tensorflow/interpreter.h"

namespace ingot::tensorflow {
namespace {

template <class T>
T expect_kind(const Datum& datum, size_t position, std::string_view wanted) {
  if (const auto* poison = std::get_if<Poison>(&datum)) throw PoisonedRead(*poison);
  if (!holds<T>(datum)) fail("input {} is {}, but only {} is supported", position, describe(datum), wanted);
  return std::get<T>(datum);
}

template <class T>
T single(const SourceNode& node, std::string_view name, std::vector<T> Attribute::* field,
         std::optional<T> fallback) {
  const Attribute* attribute = node.find(name);
  if (!attribute && fallback) return *fallback;
  require(attribute && (attribute->*field).size() == 1, "the attribute '{}' is missing or of the wrong kind",
          name);
  return (attribute->*field)[0];
}

// Drops the names that TensorFlow gives to every call.
std::string origin_of_call(const Scope& scope, const SourceNode& node) {
  const size_t leaf = node.name.rfind('/') + 1;
  const bool generic = node.name.find("PartitionedCall", leaf) != std::string::npos;
  return scope.origin + (generic ? node.name.substr(0, leaf) : node.name + "/");
}

}  // namespace

const Datum& Call::input(size_t position) const {
  require(position < size(), "the node has only {} inputs", size());
  return inputs[position];
}

Value Call::operator[](size_t position) const {
  return expect_kind<Value>(session.resolved(input(position)), position, "a tensor of real numbers");
}

Values Call::tensors(size_t begin, size_t end) const {
  Values values;
  for (size_t i = begin; i < std::min(end, size()); ++i) values.push_back((*this)[i]);
  return values;
}

Complex Call::complex(size_t position) const {
  return expect_kind<Complex>(session.resolved(input(position)), position, "a complex tensor");
}

List Call::list(size_t position) const {
  return expect_kind<List>(input(position), position, "a tensor list");
}

Resource Call::resource(size_t position) const {
  return expect_kind<Resource>(input(position), position, "a resource handle");
}

const std::vector<std::string>& Call::strings(size_t position) const {
  return expect_kind<Strings>(input(position), position, "a constant of strings").literal->strings;
}

Value Call::variable() const {
  return expect_kind<Value>(session.read(resource(0)), 0, "a variable of real numbers");
}

int64_t Call::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return single(node, name, &Attribute::integers, fallback);
}

double Call::real(std::string_view name, std::optional<float> fallback) const {
  return single<double>(node, name, &Attribute::reals, fallback);
}

std::string Call::text(std::string_view name, const char* fallback) const {
  return single(node, name, &Attribute::texts,
                fallback ? std::optional<std::string>(fallback) : std::nullopt);
}

std::string Call::choice(std::string_view name, std::initializer_list<const char*> choices) const {
  std::string chosen = text(name, *choices.begin());
  require(std::ranges::find(choices, chosen) != choices.end(), "{} '{}' is not supported; it can be '{}'",
          name, chosen, fmt::join(choices, "', '"));
  return chosen;
}

const Attribute& Call::attribute(std::string_view name) const {
  static const Attribute kAbsent;
  const Attribute* found = node.find(name);
  return found ? *found : kAbsent;
}

ElementType Call::element_type(std::string_view name, std::optional<int> fallback) const {
  return single(node, name, &Attribute::types,
                fallback ? std::optional(ElementType{*fallback}) : std::nullopt);
}

DType Call::dtype(std::string_view name, std::optional<DType> fallback) const {
  if (fallback && !node.find(name)) return *fallback;
  const std::optional<DType> real = element_type(name).real();
  if (!real) fail("{} {} is not supported", name, element_type(name).name());
  return *real;
}

Data Call::invoke(const std::string& function, const Data& arguments) const {
  const auto found = session.graph.library.find(function);
  require(found != session.graph.library.end(), "the model has no function '{}'", function);
  const Function& callee = found->second;
  require(callee.arguments == std::ssize(arguments), "the function '{}' takes {} arguments, not {}", function,
          callee.arguments, arguments.size());
  for (const Scope* outer = &scope; outer; outer = outer->caller)
    require(outer->function != &callee, "the function '{}' calls itself, which cannot be compiled", function);
  require(std::ssize(scope.calls) < limits::kCallDepth, "calls nest more than {} deep", limits::kCallDepth);
  const std::vector<int> here{static_cast<int>(&node - scope.function->nodes.data())};
  const Scope inner{&callee, &scope, joined(scope.calls, here), scope.path + node.name + "/",
                    origin_of_call(scope, node)};
  return run_function(session, inner, arguments, callee.effects);
}

Poison Call::fault(const Error& error, const Data& causes) const {
  return session.add_fault(
      {.obstacle = Obstacle{node.name, node.op, scope.function->name, error.what(), error.needs()}}, causes);
}

}  // namespace ingot::tensorflow
