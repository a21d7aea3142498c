// What the trainer tells its probe in clang, and what the probe reports. Both compile this file.
#ifndef INGOT_MLGO_ADVICE_H
#define INGOT_MLGO_ADVICE_H

#include <array>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::mlgo {

// All of LLVM's but node_count and edge_count. Those tell where in its module a call is, so a policy would
// learn its program by heart, and be lost after any edit.
inline constexpr std::array kFeatures{"cost_estimate",
                                      "callee_users",
                                      "callee_basic_block_count",
                                      "callee_conditionally_executed_blocks",
                                      "caller_users",
                                      "caller_basic_block_count",
                                      "caller_conditionally_executed_blocks",
                                      "callsite_height",
                                      "callsite_cost",
                                      "call_penalty",
                                      "call_argument_setup",
                                      "lowered_call_arg_setup",
                                      "unsimplified_common_instructions",
                                      "simplified_instructions",
                                      "dead_blocks",
                                      "num_loops",
                                      "is_multiple_blocks",
                                      "nr_ctant_params",
                                      "constant_args",
                                      "constant_offset_ptr_args",
                                      "sroa_savings",
                                      "sroa_losses",
                                      "load_elimination",
                                      "load_relative_intrinsic",
                                      "indirect_call_penalty",
                                      "jump_table_penalty",
                                      "case_cluster_penalty",
                                      "switch_default_dest_penalty",
                                      "switch_penalty",
                                      "cold_cc_penalty",
                                      "last_call_to_static_bonus",
                                      "nested_inlines",
                                      "nested_inline_cost_estimate",
                                      "threshold",
                                      "is_callee_avail_external",
                                      "is_caller_avail_external"};
inline constexpr int kCostEstimate = 0;
using Features = std::array<int32_t, kFeatures.size()>;

// The hash of a symbol's name. A local one has the number of its module as its scope.
using Name = uint64_t;

inline Name name_of(std::string_view symbol, uint64_t scope = 0) {
  Name hash = 0xcbf29ce484222325 + scope * 0x9e3779b97f4a7c15;
  for (const unsigned char letter : symbol) hash = (hash ^ letter) * 0x100000001b3;
  return hash;
}

// A question of clang's, and its answer. A trace is an int64, the module's instructions at first, and then
// these.
struct Step {
  Name caller, callee;
  Features features;
  uint32_t inlines;
  int32_t growth;  // In instructions, as LLVM counts them.
};

// A policy: it inlines where the leaves of its trees sum to more than 0. All is in integers, so that every
// runtime decides alike.
struct Forest {
  struct Node {
    int32_t feature, threshold;
    int32_t child;  // The next one is for features above the threshold. A leaf is its own child.
    int32_t value;
  };
  std::vector<Node> nodes;
  std::vector<int32_t> roots;

  int32_t value_of(int32_t at, const Features& features) const {
    while (nodes[at].child != at) at = nodes[at].child + (features[nodes[at].feature] > nodes[at].threshold);
    return nodes[at].value;
  }

  int32_t score(const Features& features) const {
    int32_t sum = 0;
    for (const int32_t root : roots) sum += value_of(root, features);
    return sum;
  }
};

// A policy, and the decisions that a search has put before it.
struct Advice {
  static constexpr Name kAnyCaller = 0;

  Forest policy;
  std::map<std::pair<Name, Name>, bool> choices;  // By callee and caller.

  bool inlines(const Step& call) const {
    auto choice = choices.find({call.callee, call.caller});
    if (choice == choices.end()) choice = choices.find({call.callee, kAnyCaller});
    return choice != choices.end() ? choice->second : policy.score(call.features) > 0;
  }

  std::string to_bytes() const {
    std::vector<std::array<uint64_t, 3>> rows;
    for (const auto& [call, choice] : choices) rows.push_back({call.first, call.second, choice});
    return array_bytes(policy.nodes) + array_bytes(policy.roots) + array_bytes(rows);
  }

  static Advice from_bytes(std::string_view bytes) {
    Advice advice{{take_array<Forest::Node>(bytes), take_array<int32_t>(bytes)}, {}};
    for (const auto& [callee, caller, choice] : take_array<std::array<uint64_t, 3>>(bytes))
      advice.choices[{callee, caller}] = choice != 0;
    return advice;
  }

 private:
  template <class Record>
  static std::string array_bytes(const std::vector<Record>& records) {
    const uint64_t count = records.size();
    return std::string(reinterpret_cast<const char*>(&count), sizeof count)
        .append(reinterpret_cast<const char*>(records.data()), count * sizeof(Record));
  }

  template <class Record>
  static std::vector<Record> take_array(std::string_view& bytes) {
    uint64_t count = 0;
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&count), sizeof count));
    std::vector<Record> records(count);
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(records.data()), count * sizeof(Record)));
    return records;
  }
};

}  // namespace ingot::mlgo

#endif
