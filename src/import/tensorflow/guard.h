#pragma once

#include "import/tensorflow/datum.h"

namespace ingot::tensorflow {

// The condition under which a tensor of a TF1 graph exists: the sides of the Switch nodes that lead to it.
class Guard {
 public:
  // The predicate is a bool scalar, or poison.
  static Guard when(const Datum& predicate, bool side);
  static Guard never();
  static Guard either(const Guard& a, const Guard& b);

  void require_also(const Guard& other);

  bool is_never() const { return never_; }
  bool is_always() const { return !never_ && tests_.empty(); }
  // The predicates that are poison.
  Data doubts() const;
  // As a bool scalar. There must be no doubts.
  Value holds_now() const;

 private:
  struct Test {
    Datum predicate;
    bool side;

    bool operator==(const Test&) const = default;
  };
  bool has(const Test& test) const { return std::ranges::find(tests_, test) != tests_.end(); }

  std::vector<Test> tests_;
  bool never_ = false;
};

}  // namespace ingot::tensorflow
