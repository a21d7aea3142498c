#pragma once

#include "import/kit/faults.h"
#include "import/tflite/schedule.h"
#include "ir/ops.h"

// Runs subgraphs on symbolic values, which adds them to the current Builder.
namespace ingot::tflite {

// What a tensor holds. A Slot is a variable's handle.
using Datum = std::variant<Unset, Value, Complex, Slot, Poison>;
using Data = std::vector<Datum>;

// What all subgraphs share during one import.
class Session {
 public:
  explicit Session(const File& model) : file(model), scheduler(model) {}

  Data call(int64_t subgraph, const Data& arguments);
  // Bounds the work, which nested calls could make exponential.
  void spend(size_t steps);

  const File& file;
  Scheduler scheduler;
  FaultLog<Datum> faults;
  std::map<Slot, Datum> store;
  std::set<const Operator*> lowered;
  std::optional<Outline> outline;
  bool initializing = false;
  int loop_depth = 0;

 private:
  size_t spent_ = 0;
};

// The tensors of one subgraph during one call.
class Frame {
 public:
  Frame(Session& owner, const Subgraph& graph, bool is_nested);

  // Gives a tensor a value that no operator replaces.
  void feed(int tensor, Datum datum);
  Datum read(int tensor);
  void write(int tensor, Datum datum);
  void run(const std::vector<const Operator*>& operators);

  Culprit culprit_of(int tensor, const std::string& role) const {
    return {subgraph.name_of(tensor), role, function_};
  }

  Session& session;
  const Subgraph& subgraph;

 private:
  Datum stored(int tensor);
  void lower(const Operator& op);
  void outline(const Operator& op, const std::string& name, const std::string& origin) const;

  std::string function_;
  Data data_;
  std::vector<bool> fed_;
};

}  // namespace ingot::tflite
