#include "passes/replay.h"

#include "ir/builder.h"

namespace ingot {

Value Replay::copy_of(Value value) const {
  const auto found = copies_.find(value);
  return found == copies_.end() ? value : found->second;
}

Values Replay::copies_of(const Values& values) const {
  Values copies;
  for (const Value value : values) copies.push_back(copy_of(value));
  return copies;
}

Values Replay::run(const Region& region, const Edit& edit) {
  for (const Node* node : region.nodes) {
    if (!copies_.contains({node})) add(*node, edit);
  }
  return copies_of(region.results);
}

void Replay::add(const Node& node, const Edit& edit) {
  Builder& builder = Builder::current();
  std::vector<Region> regions;
  regions.reserve(node.regions.size());
  for (const Region& region : node.regions) {
    regions.push_back(builder.build_region(types_of(region.parameters), [&](const Values& parameters) {
      for (size_t i = 0; i < parameters.size(); ++i) bind(region.parameters[i], parameters[i]);
      return run(region, edit);
    }));
  }
  builder.set_origin(node.origin);
  const Values operands = copies_of(node.operands);
  if (regions.empty()) {
    const Value edited = edit ? edit(node, operands) : Value{};
    bind({&node}, edited ? edited : builder.add(node.primitive, operands));
    return;
  }
  const Values results = node.as<If>() ? builder.add_if(operands[0], regions[0], regions[1])
                                       : builder.add_loop(operands, regions[0]);
  for (const Value result : results) bind({&node, result.index}, result);
}

}  // namespace ingot
