#pragma once

#include <set>

#include "import/import.h"
#include "ir/builder.h"

namespace ingot {

inline constexpr std::string_view kBatchAxis = "batch";

// For inputs whose leading axis has no name and is not the batch, the name to give it.
using LeadingAxes = std::map<std::string, std::string>;

// Exporters write names such as "?" for every axis that they know nothing about, equal or not.
bool is_no_name(const std::string& name);
// The name of an axis that has none, unless it is the batch.
std::string invented_axis_name(const std::string& input, size_t position);

// Gives the open axes of the inputs their names, and learns from each import which of them are one.
class InputAxes {
 public:
  InputAxes(const ImportOptions& options, LeadingAxes leading)
      : options_(options), leading_(std::move(leading)) {}

  // `by_user` tells that the axis comes from --feed, and not from the model.
  Dim size_of(const std::string& input, size_t position, const DeclaredAxis& axis, bool by_user);

  // Takes in what an import showed: that two axes are one, that one has bounds, or that of two in a
  // broadcast only one can be 1. Returns true if that is news, in which case importing again gives a better
  // graph.
  bool learn(const Builder& builder);
  // Likewise for the sizes that the axes of a finished graph typically have.
  bool learn_typical_sizes(const Graph& graph);
  const std::unordered_map<Dim, Dim>& broadcast_results() const { return broadcast_results_; }

  // The sizes that met in the last import, and could not be shown to be equal.
  const Builder::Findings::Pairs& unresolved() const { return unresolved_; }
  // Whether some import has set the batch against a fixed size, or against another formula of itself.
  bool has_constrained_batch() const { return constrained_batch_; }

  // Those of the inputs declared since it was last called.
  AxisSources take_sources() { return std::exchange(sources_, {}); }
  // The inputs whose leading axis is open and has no name, in order.
  const std::vector<std::string>& unnamed_leading() const { return unnamed_leading_; }
  // Whether the model or the user has named this axis, or one that it has joined.
  bool is_named(const std::string& axis) const { return named_.contains(representative(axis)); }

  // What --dim gives for a size that is found in the data.
  std::optional<int64_t> limit_of_measured(const std::string& name);

  // Throws an Error if a --dim named no axis.
  void check_dims_used() const;

 private:
  std::string identifier_for(const std::string& name);
  std::string representative(std::string axis) const;
  bool merge(const Dim& a, const Dim& b, bool even_if_named);
  bool learn_broadcast_result(const Dim& gap);
  bool learn_bounds(const std::vector<Condition>& conditions);

  const ImportOptions& options_;
  LeadingAxes leading_;
  std::map<std::string, std::string> identifiers_;  // By the name as the model spells it.
  std::set<std::string> axes_, named_, used_dims_;
  std::vector<std::string> unnamed_leading_;
  std::map<std::string, std::string> same_as_;
  std::map<std::string, AxisBounds> bounds_;
  AxisSizes typical_;
  int narrowings_ = 0;
  Builder::Findings::Pairs unresolved_;
  bool constrained_batch_ = false;
  std::unordered_map<Dim, Dim> broadcast_results_;
  AxisSources sources_;
};

}  // namespace ingot
