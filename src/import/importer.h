#pragma once

#include "import/inputs.h"

namespace ingot {

// Imports a model as often as it takes to learn what its run-time sizes allow.
class Importer {
 public:
  // Imports again for as long as that tells more about the axes. Where sizes decide a rank, the graph is that
  // of the usual outcome, or of another if the model does not work with that one.
  Importer(const Model& model, const ImportOptions& options, LeadingAxes leading = {});

  const Imported& imported() const { return main_.imported; }
  InputDeclarer& inputs() { return *inputs_; }

  // Adds the graphs of the other outcomes, or else conditions that turn their sizes away.
  Imported finish();

 private:
  using Decisions = std::vector<Builder::Decision>;

  // What decide() gives.
  struct Outcomes {
    std::unordered_map<Dim, bool> given;
    bool others_are_usual = true;
  };

  struct Attempt {
    Imported imported;
    Decisions decisions;
    bool is_far_fetched = false;  // It works only if a decided axis has a size that nothing suggests.
  };

  Attempt lower(const Outcomes& outcomes, Builder& builder);
  Attempt settle(const Outcomes& outcomes, bool insists);
  void try_other_outcomes();
  int add_other_cases(Graph& graph, const Decisions& decisions, size_t first);

  const Model& model_;
  const ImportOptions& options_;
  LeadingAxes leading_;
  std::optional<InputDeclarer> inputs_;
  Outcomes outcomes_;
  Attempt main_;
  Decisions doubted_;  // Those of the last import that was far-fetched.
  int cases_left_ = limits::kSizeCases - 1;
};

}  // namespace ingot
