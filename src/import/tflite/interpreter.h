#pragma once

#include "import/faults.h"
#include "import/tflite/schedule.h"
#include "ir/ops.h"

// Runs subgraphs on symbolic values, which adds them to the current Builder.
namespace ingot::tflite {

// What a tensor holds: nothing yet, numbers, a handle, or the poison that a failed operator leaves.
struct Datum {
  Value value;
  Value imaginary;  // With it, `value` is the real part.
  std::optional<Slot> handle;
  int fault = -1;

  bool is_poison() const { return fault >= 0; }
  bool is_real() const { return value && !imaginary; }
  bool is_set() const { return value || handle || is_poison(); }
  bool operator==(const Datum&) const = default;
};
using Data = std::vector<Datum>;

// Thrown when an op reads poison. Its outputs become poison too, without an obstacle of their own.
struct PoisonedRead : std::exception {};

// What all subgraphs share during one import.
class Session {
 public:
  explicit Session(const File& model) : file(model), scheduler(model) {}

  Data call(int64_t subgraph, const Data& arguments);
  // Bounds the work, which nested calls could make exponential.
  void spend(size_t steps);

  // Poison that stands for an obstacle, if there is one, and for the poison among `causes`.
  Datum poison(std::optional<Obstacle> obstacle, const Data& causes = {});
  // The obstacles that spoil these results, in the order in which they were met.
  std::vector<Obstacle> obstacles_behind(const Data& results) const;

  const File& file;
  Scheduler scheduler;
  std::map<Slot, Datum> store;
  std::set<const Operator*> lowered;
  std::optional<Outline> outline;
  bool initializing = false;
  int loop_depth = 0;

 private:
  FaultLog faults_;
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

  // An obstacle at a tensor.
  Datum fault_at(int tensor, std::string_view role, const Error& error);

  Session& session;
  const Subgraph& subgraph;

 private:
  void lower(const Operator& op);
  void outline(const Operator& op, const std::string& name, const std::string& origin) const;

  std::string function_;
  Data data_;
  std::vector<bool> fed_;
};

}  // namespace ingot::tflite
