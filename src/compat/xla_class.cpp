#include "compat/xla_class.h"

#include <set>

#include "compat/class_header.h"
#include "compat/text.h"
#include "emit/identifiers.h"

namespace ingot::compat {
namespace {

template <class Slots>
void describe_slots(Slots& slots, const Values& ports, const AxisSizes& sizes, std::string_view kind) {
  std::set<std::string> accessors;
  for (Slot& slot : slots) {
    const Type& type = ports.at(slot.port).type();
    require(!is_half(type.dtype), "{} {} is {}, which the class cannot hold", kind, slot.name, type.dtype);
    slot.dtype = type.dtype;
    slot.shape = extents_of(type.shape, sizes);
    require(product(slot.shape) <= INT32_MAX / size_of(slot.dtype), "{} {} has more bytes than an int counts",
            kind, slot.name);
    if (slot.name.empty()) continue;
    require(is_identifier("_" + slot.name), "the {} name {} is not a C++ identifier", kind,
            quoted_for_comment(slot.name));
    for (const char* suffix : {"", "_data", "_size", "_count"}) {
      require(accessors.insert(slot.name + suffix).second, "the {} name '{}' clashes with another", kind,
              slot.name);
    }
  }
}

void complete(XlaClass& layout, const Graph& graph) {
  if (layout.cpp_class.starts_with("::")) layout.cpp_class.erase(0, 2);
  const Words names = split_at(layout.cpp_class, "::");
  require(!names.empty() && std::ranges::all_of(names, is_class_name), "{} is not the name of a C++ class",
          quoted_for_comment(layout.cpp_class));
  require(is_identifier(layout.entry), "the entry point {} is not a C identifier",
          quoted_for_comment(layout.entry));
  describe_slots(layout.feeds, graph.inputs(), layout.sizes, "feed");
  describe_slots(layout.variables, graph.inputs(), layout.sizes, "variable");
  describe_slots(layout.fetches, graph.outputs(), layout.sizes, "fetch");
}

// An entry point is made of a path, which may be longer than a model's name.
std::string symbol_prefix(const std::string& entry) {
  constexpr size_t kLongest = 180;
  std::string prefix = with_underscores("ingot_" + entry);
  if (prefix.size() <= kLongest) return prefix;
  return with_underscores(
      fmt::format("{}_{:x}", prefix.substr(0, kLongest), std::hash<std::string>()(prefix)));
}

}  // namespace

std::vector<VariableSlot> variable_slots(const Graph& graph, const std::vector<FedVariable>& variables) {
  auto input = static_cast<int>(graph.inputs().size() - variables.size());
  auto output = static_cast<int>(std::ssize(graph.output_names) -
                                 std::ranges::count(variables, true, &FedVariable::written));
  std::vector<VariableSlot> slots;
  for (const FedVariable& variable : variables) {
    slots.push_back({{replace_all(variable.node, "/", "_"), input++},
                     !variable.written,
                     variable.written ? std::optional(output++) : std::nullopt});
  }
  return slots;
}

std::vector<CompiledClass> compile_classes(Graph graph, std::vector<XlaClass> layouts,
                                           const ClassTarget& target) {
  for (XlaClass& layout : layouts) complete(layout, graph);

  // The SSE2 objects that these replace gave the same bits on every machine.
  const bool every_level = target.processor.empty();
  const CompileOptions options{
      .name = symbol_prefix(layouts[0].entry),
      .target = every_level ? make_target(target.triple, {})
                            : target_for_processor(target.triple, target.processor, target.features),
      .reproducible = every_level,
      .shares_weights = true,
      .may_be_linked_twice = layouts.size() > 1};
  const Compiled compiled = compile(std::move(graph), options);
  const codegen::Object empty = codegen::Module(options.target.triple, false).compile();
  std::vector<CompiledClass> classes;
  for (const XlaClass& layout : layouts)
    classes.push_back({layout, class_header(layout, compiled), compiled.object, empty});
  return classes;
}

}  // namespace ingot::compat
