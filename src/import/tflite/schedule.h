#pragma once

#include <set>

#include "import/tflite/file.h"

// Which operators must run, and what they write that outlasts them.
namespace ingot::tflite {

// A place that keeps its value from one call to the next.
struct Slot {
  static constexpr std::string_view kKind = "a variable's handle";
  enum class Kind : uint8_t { Resource, VariableTensor, RandomState };
  Kind kind;
  std::string name;
  int subgraph = 0, tensor = 0;  // Of a variable tensor.

  auto operator<=>(const Slot&) const = default;
};
using Slots = std::set<Slot>;

Slot resource_slot(const Operator& handle);
Slot tensor_slot(const Subgraph& subgraph, int tensor);
// The ops without seeds share one.
Slot random_slot(const Subgraph& subgraph, const Operator& op);
bool has_seeds(const Operator& random);

std::vector<int> called_subgraphs(const Operator& op);

struct Schedule {
  std::vector<const Operator*> operators;
  std::vector<bool> needed;  // By tensor.
};

class Scheduler {
 public:
  explicit Scheduler(const File& file);

  // All that an operator may write, through the subgraphs that it calls too.
  Slots writes(const Subgraph& subgraph, const Operator& op);

  // The operators that give `wanted` from `given` or write variables, apart from those that have `run`.
  Schedule schedule(const Subgraph& subgraph, const Indices& given, const Indices& wanted,
                    const std::vector<const Operator*>& run = {});

 private:
  const Slots& writes_inside(int subgraph);

  const File& file_;
  Slots resources_;
  std::map<int, Slots> inside_;
  std::set<int> entered_;
};

// The CALL_ONCE operators that come before any use of a variable, and so can run when compiling.
std::vector<const Operator*> initializers_of(const Subgraph& subgraph);

}  // namespace ingot::tflite
