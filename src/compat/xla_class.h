#pragma once

#include "driver/compile.h"

// The one driver behind the tools: a graph becomes an object, and a class with the interface of tfcompile's.
namespace ingot::compat {

struct ClassTarget {
  std::string triple, processor, features;  // As LLVM names them. With no processor, every level is compiled.
};

// An argument or a result.
struct Slot {
  std::string name;  // Of its accessors; may be empty.
  int port;          // Among the graph's inputs or outputs.
  DType dtype;       // These two are filled in by compile_class.
  Extents shape;
};

struct VariableSlot : Slot {
  bool readonly;
  std::optional<int> updated_by;  // The graph's output that is its next value.
};

struct XlaClass {
  std::string cpp_class;  // With its namespaces.
  std::string entry;      // Starts the object's symbols.
  bool has_name_tables = true;
  std::vector<Slot> feeds, fetches;
  std::vector<VariableSlot> variables;
  AxisSizes sizes;  // Of the graph's run-time axes.
};

struct CompiledClass {
  XlaClass layout;
  std::string header;
  codegen::Object object;
  codegen::Object empty_object;  // Build scripts link tfcompile's other objects, so they must exist.
};

// Slots for the variables that an import fed, named after their nodes.
std::vector<VariableSlot> variable_slots(const Graph& graph, const std::vector<FedVariable>& variables);

// Classes that differ in their names and sizes. They all get the same object, from one compile.
std::vector<CompiledClass> compile_classes(Graph graph, std::vector<XlaClass> layouts,
                                           const ClassTarget& target);

inline CompiledClass compile_class(Graph graph, XlaClass layout, const ClassTarget& target) {
  return compile_classes(std::move(graph), {std::move(layout)}, target)[0];
}

}  // namespace ingot::compat
