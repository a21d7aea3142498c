// Walks the graph backwards, telling each value which kernels read it and through which views. A computation
// joins a kernel if that is its only reader and reads each element once; so fusion never repeats work.
#include "loops/fusion.h"

#include <map>

#include "ir/index_guard.h"
#include "loops/kernel.h"
#include "loops/repairs.h"
#include "support/overloaded.h"

namespace ingot::loops {
namespace {

// These bound the time that LLVM and the index algebra spend on one kernel.
constexpr int kMostNodesInKernel = 160;
constexpr int kMostNestedReshapes = 4;
// A gather's index is worked out again for each part of the slice that it selects.
constexpr int64_t kLongestSliceWithInlineIndex = 64;
// There it is scalar code, so many indices are better worked out beforehand.
constexpr int64_t kFewestIndicesInVectors = 16;
constexpr int kCheapOp = 3;
constexpr int64_t kLongestStoredMask = 512;
constexpr int kMostNodesInMask = 32;

// Whether a value is worked out element by element from a product.
bool follows_product(Value value, int& budget) {
  if (value.as<Contract>()) return true;
  --budget;
  return budget > 0 && (value.as<Elementwise>() || value.as<Reshape>()) &&
         std::ranges::any_of(value.node->operands,
                             [&](Value operand) { return follows_product(operand, budget); });
}

// The bytes of a quantised layer take a quarter of the memory of its sums, so they are what it should store.
bool ends_quantised_layer(const Node& node) {
  const Value value{&node};
  int budget = kMostNodesInKernel;
  return value.is(ScalarOp::Cast) && is_integer(value.dtype()) && size_of(value.dtype()) == 1 &&
         value.operand(0).dtype() == DType::I32 && follows_product(value, budget);
}

// Whether a few cheap steps make it from operands that each lack one of its two open axes, as they do a
// causal mask. In memory it would grow with the square of a length.
bool is_mask_of_pairs(Value value, int& budget) {
  const auto is_open = [](const Dim& size) {
    return !size.is_constant() && size.most() > kLongestStoredMask;
  };
  if (value.rank() < 2 || !is_open(value.dim(-1)) || !is_open(value.dim(-2)) || --budget < 0) return false;
  if (const auto* view = value.as<View>()) {
    const auto repeats = [](const View::Axis& axis) { return axis.source == View::kRepeat; };
    if (std::ranges::any_of(part(view->axes, view->axes.size() - 2), repeats)) return true;
  }
  const auto* op = value.as<Elementwise>();
  const bool is_cheap = op && info_of(op->op).cost <= kCheapOp &&
                        (!is_float(value.dtype()) || op->op == ScalarOp::Select || op->op == ScalarOp::Cast);
  return (is_cheap || value.as<View>() || value.as<Reshape>()) &&
         std::ranges::all_of(value.node->operands,
                             [&](Value operand) { return is_mask_of_pairs(operand, budget); });
}

// Whether it counts up from a size, as the positions of new tokens do. A mask that reads it stays a formula.
bool is_shifted_range(Value value) {
  const auto is_range = [](Value x) { return x.as<Iota>() && !x.dim(0).is_constant(); };
  const auto is_size = [](Value x) {
    return x.before<View>().as<Sizes>() && product(x.before<View>().shape()) == 1;
  };
  return value.is(ScalarOp::Add) && is_integer(value.dtype()) &&
         std::ranges::any_of(value.node->operands, is_range) &&
         std::ranges::any_of(value.node->operands, is_size);
}

// Where a primitive's result can be computed.
enum class Role {
  Given,      // It lies in memory already.
  Address,    // In every kernel that reads it, as it is only arithmetic on positions.
  Formula,    // In a kernel that reads each element once.
  Anchor,     // As the one reduction of a kernel that reads it in the order in which it writes.
  Pieces,     // Piece by piece, in the memory of the whole.
  OwnKernel,  // Only into memory.
  Control,
};

Role role_of(const Node& node) {
  return std::visit(Overloaded{[](const OneOf<Parameter, Constant> auto&) { return Role::Given; },
                               [](const OneOf<Sizes, Iota, Reshape, View> auto&) { return Role::Address; },
                               [](const OneOf<Elementwise, Gather> auto&) { return Role::Formula; },
                               [](const OneOf<Reduce, Contract> auto&) { return Role::Anchor; },
                               [](const Concat&) { return Role::Pieces; },
                               [](const OneOf<Scan, Scatter, TopK, Forest, Procedure, Measure, Check> auto&) {
                                 return Role::OwnKernel;
                               },
                               [](const OneOf<If, Loop> auto&) { return Role::Control; }},
                    node.primitive);
}

// How a primitive reads one of its operands.
struct Reading {
  enum class Order { Same, Other, Whole };  // Same as its result's, another, or from memory of its own.
  Order order;
  int64_t times = 1;  // For each element.
};

Reading reading_of(const Node& node, int operand) {
  using enum Reading::Order;
  const auto as_index = [&](const Shape& selected) {
    const int64_t indices = std::max<int64_t>(estimate(product(node.operands[operand].shape())), 1);
    return Reading{Other, estimate(product(selected)) / indices};
  };
  return std::visit(
      Overloaded{
          [](const OneOf<Elementwise, Reshape> auto&) { return Reading{Same}; },
          [](const View& view) { return Reading{Other, view.repeats() ? INT64_MAX : 1}; },
          [](const OneOf<Reduce, Scan, Measure, Check> auto&) { return Reading{Other}; },
          [](const Contract&) { return Reading{Other, INT64_MAX}; },
          [&](const Gather&) {
            return operand == 0 ? Reading{Other, INT64_MAX} : as_index(node.types[0].shape);
          },
          [&](const Scatter&) { return operand == 0 ? Reading{Whole} : as_index(node.operands[1].shape()); },
          [](const OneOf<Concat, TopK, Forest, Procedure, If, Loop, Parameter, Constant, Sizes, Iota> auto&) {
            return Reading{Whole};
          }},
      node.primitive);
}

class Fuser {
 public:
  Fusion run(const Graph& graph, const Values& results, const Values& given) {
    for (const Value value : given) given_.insert(value.node);
    visit(graph.body, results);
    for (const auto& [scatter, region] : scatters_) {
      if (may_overwrite(*scatter, *region)) fusion_.in_place.insert(scatter);
    }
    return std::move(fusion_);
  }

 private:
  struct PendingKernel {
    Value writes;
    const Region* region;
    int position;  // The id of the node at whose place it runs.
    int nodes = 0;
    std::optional<Dim> guard;  // It has a second form for when this is 0, so it can have only one.
  };

  struct Use {
    int kernel;
    int path = 0;  // Equal paths read equal positions. Path 0 reads in the order in which the kernel writes.
    bool repeats = false;
    bool repeats_a_little = false;  // Only cheap ops may join.
    bool is_table = false;          // Of a product or a gather, which need plain loads.
    int reshapes = 0;
  };

  struct Demand {
    std::vector<Use> uses;
    bool needs_memory = false;
  };

  Use new_kernel(Value writes, const Region& region, int position) {
    kernels_.push_back({writes, &region, position});
    return {static_cast<int>(kernels_.size()) - 1};
  }

  Use through(Use use, const Node& node, int operand) {
    use.path = paths_.emplace(std::tuple(use.path, node.id, operand), paths_.size() + 1).first->second;

    return use;
  }

  void add_use(Value value, const Use& use) {
    Demand& demand = demands_[value];
    // Looking at the last alone keeps this linear, and finds every repeat where there is just one use.
    if (!demand.uses.empty() && demand.uses.back().kernel == use.kernel &&
        demand.uses.back().path == use.path)
      return;
    demand.uses.push_back(use);
  }

  bool can_join(const Node& node, const Demand& demand, const Region& region) const {
    if (demand.needs_memory || demand.uses.size() != 1) return false;
    const Use& use = demand.uses[0];
    const PendingKernel& kernel = kernels_[use.kernel];
    if (use.repeats || kernel.region != &region) return false;
    if (kernel.guard && node.as<Contract>()) return false;
    if (const std::optional<Dim> guard = node.as<Gather>() ? index_guard(node) : std::nullopt) {
      const auto anchor = fusion_.anchors.find(kernel.writes);
      if (kernel.guard.value_or(*guard) != *guard ||
          (anchor != fusion_.anchors.end() && anchor->second->as<Contract>()))
        return false;
    }
    // A product that is apart from its repair would always run.
    if (use.path == 0 && repairing_.contains(&node) && !fusion_.anchors.contains(kernel.writes)) return true;
    if (kernel.nodes >= kMostNodesInKernel) return false;
    const Role role = role_of(node);
    if (role == Role::Anchor || ends_quantised_layer(node) || is_repair({&node}))
      return use.path == 0 && !fusion_.anchors.contains(kernel.writes);
    if (role == Role::Pieces) return kernel.writes == Value{&node};
    const auto* op = node.as<Elementwise>();
    return role == Role::Formula && (!op || !use.repeats_a_little || info_of(op->op).cost <= kCheapOp);
  }

  void visit(const Region& region, const Values& results) {
    for (const Value result : results) demands_[result].needs_memory = true;
    for (size_t i = region.nodes.size(); i-- > 0;) {
      const Node& node = *region.nodes[i];
      if (given_.contains(&node)) continue;
      // A check has a kernel of its own, so that it sees every element, whichever of them others read.
      if (has_checks(node) || node.as<Measure>()) demands_[{&node}].needs_memory = true;
      if (role_of(node) == Role::Control) {
        visit_control(node, region);
      } else if (demands_.contains({&node}) && role_of(node) != Role::Given) {
        visit(node, demands_[{&node}], region);
      }
    }
  }

  void visit_control(const Node& node, const Region& region) {
    if (std::ranges::none_of(axis_range(0, static_cast<int>(node.types.size())),
                             [&](int i) { return demands_.contains({&node, i}); })) {
      return;
    }
    fusion_.stored.insert(&node);
    for (const Region& inner : node.regions) visit(inner, inner.results);
    for (const Value operand : node.operands) add_use(operand, new_kernel(operand, region, node.id));
  }

  void visit(const Node& node, const Demand& demand, const Region& region) {
    int budget = kMostNodesInMask;
    const bool is_repeated = node.as<Elementwise>() && std::ranges::none_of(demand.uses, &Use::is_table) &&
                             (is_mask_of_pairs({&node}, budget) || is_shifted_range({&node}));
    const bool joins =
        role_of(node) == Role::Address || is_repeated
            ? !demand.needs_memory &&
                  std::ranges::none_of(demand.uses,
                                       [](const Use& use) { return use.reshapes > kMostNestedReshapes; })
            : can_join(node, demand, region);
    if (!joins) fusion_.stored.insert(&node);
    for (const Use& use : joins ? demand.uses : std::vector{new_kernel({&node}, region, node.id)}) {
      ++kernels_[use.kernel].nodes;
      pass_on(node, use, region);
    }
  }

  void pass_on(const Node& node, Use use, const Region& region) {
    const int position = kernels_[use.kernel].position;
    if (role_of(node) == Role::Anchor) fusion_.anchors[kernels_[use.kernel].writes] = &node;
    if (const std::optional<Dim> guard = node.as<Gather>() ? index_guard(node) : std::nullopt)
      kernels_[use.kernel].guard = guard;
    if (is_repair({&node})) repairing_.insert(node.operands[2].node);
    // Only a reshape behind a view makes an address longer.
    if (node.as<Reshape>() && use.path != 0) ++use.reshapes;
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      const Value operand = node.operands[i];
      const auto [order, reads] = reading_of(node, i);
      if (node.as<Procedure>()) {
        demands_[operand].needs_memory = true;
      } else if (order == Reading::Order::Same) {
        add_use(operand, use);
      } else if (order == Reading::Order::Whole) {
        if (node.as<Scatter>()) scatters_.emplace_back(&node, &region);
        add_use(operand, new_kernel(operand, region, position));
      } else {
        // Indexing through a reshaped view would take a division for each element.
        if (node.as<Gather>() && i == 0 && operand.as<Reshape>() && operand.operand(0).as<View>())
          demands_[operand].needs_memory = true;
        Use inner = through(use, node, i);
        const bool fills_vectors =
            product(operand.shape()).substitute([](const Atom&) { return Dim(1); }).value() >=
            kFewestIndicesInVectors;
        inner.repeats |= reads > kLongestSliceWithInlineIndex || (reads > 1 && fills_vectors);
        inner.is_table |= node.as<Contract>() || (node.as<Gather>() && i == 0);
        inner.repeats_a_little |= reads > 1;
        add_use(operand, inner);
      }
    }
  }

  // Whether the data has memory that lives as long as the scatter's region, and no kernel reads it
  // afterwards.
  bool may_overwrite(const Node& scatter, const Region& region) {
    const Value data = scatter.operands[0];
    const auto* parameter = data.as<Parameter>();
    const bool writable = parameter ? parameter->input_name.empty() : fusion_.stored.contains(data.node);
    const Demand& demand = demands_[data];
    const auto late = [&](const Use& use) { return kernels_[use.kernel].position >= scatter.id; };
    return writable && std::ranges::binary_search(region.nodes, data.node->id, {}, &Node::id) &&
           !demand.needs_memory && std::ranges::count_if(demand.uses, late) == 1;
  }

  Fusion fusion_;
  std::unordered_set<const Node*> given_;
  std::vector<PendingKernel> kernels_;
  std::unordered_set<const Node*> repairing_;
  std::unordered_map<Value, Demand, ValueHash> demands_;
  std::map<std::tuple<int, int, int>, int> paths_;
  std::vector<std::pair<const Node*, const Region*>> scatters_;
};

}  // namespace

Fusion fuse(const Graph& graph, const Values& results, const Values& given) {
  return Fuser().run(graph, results, given);
}

}  // namespace ingot::loops
