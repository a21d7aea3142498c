#include "ir/replay.h"

#include "ir/builder.h"

namespace ingot {

Value Replay::copy_of(Value value) const {
  const auto found = copies_.find(value);
  return found == copies_.end() ? unbound(value) : found->second;
}

Values Replay::copies_of(const Values& values) const {
  Values copies;
  for (const Value value : values) copies.push_back(copy_of(value));
  return copies;
}

Values Replay::run(const Region& region, const Edit& edit) {
  add_nodes(region, edit);
  return copies_of(region.results);
}

void Replay::add_nodes(const Region& region, const Edit& edit) {
  for (const Node* node : region.nodes) {
    if (!copies_.contains({node})) add(*node, edit);
  }
}

void Replay::add(const Node& node, const Edit& edit) {
  Builder::current().set_origin(node.origin);
  if (!node.regions.empty()) return add_control(node, edit);
  if (!is_needed({&node})) return;
  const Values operands = copies_of(node.operands);
  const Value edited = edit ? edit(node, operands) : Value{};
  bind({&node}, edited ? edited : Builder::current().add(node.primitive, operands));
}

void Replay::add_control(const Node& node, const Edit& edit) {
  Axes needed = axis_range(0, static_cast<int>(node.types.size()));
  std::erase_if(needed, [&](int i) { return !is_needed({&node, i}); });
  if (needed.empty() && !is_needed(running_of(node))) return;
  const auto needed_part = [&](const Values& values) {
    Values kept;
    for (const int i : values.empty() ? Axes{} : needed) kept.push_back(values[i]);
    return kept;
  };
  Builder& builder = Builder::current();
  std::vector<Region> regions;
  for (const Region& region : node.regions) {
    const Values parameters = needed_part(region.parameters);
    regions.push_back(builder.build_region(types_of(parameters), [&](const Values& copies) {
      for (size_t i = 0; i < copies.size(); ++i) bind(parameters[i], copies[i]);
      add_nodes(region, edit);
      return copies_of(needed_part(region.results));
    }));
  }
  builder.set_origin(node.origin);
  const Values results = node.as<If>() ? builder.add_if(copy_of(node.operands[0]), regions[0], regions[1])
                                       : add_loop(node, copies_of(needed_part(node.operands)), regions[0]);
  for (size_t i = 0; i < needed.size(); ++i) bind({&node, needed[i]}, results[i]);
}

Values Replay::add_loop(const Node& /*node*/, const Values& initial, const Region& body) {
  return Builder::current().add_loop(initial, body);
}

}  // namespace ingot
