#include "import/tensorflow/guard.h"

#include "ir/fold.h"

namespace ingot::tensorflow {

Guard Guard::when(const Datum& predicate, bool side) {
  const auto* value = std::get_if<Value>(&predicate);
  if (const auto known = value ? known_splat(*value) : std::nullopt)
    return (known->integer(0) != 0) == side ? Guard() : never();
  Guard guard;
  guard.tests_.push_back({predicate, side});
  return guard;
}

Guard Guard::never() {
  Guard guard;
  guard.never_ = true;
  return guard;
}

Guard Guard::either(const Guard& a, const Guard& b) {
  if (a.never_ || b.never_) return a.never_ ? b : a;
  Guard shared;
  Guard only_a;
  Guard only_b;
  for (const Test& test : a.tests_) (b.has(test) ? shared : only_a).tests_.push_back(test);
  for (const Test& test : b.tests_) {
    if (!a.has(test)) only_b.tests_.push_back(test);
  }
  if (only_a.is_always() || only_b.is_always()) return shared;
  const Test& first = only_a.tests_[0];
  if (only_a.tests_.size() == 1 && only_b.tests_ == std::vector<Test>{{first.predicate, !first.side}})
    return shared;
  const Data doubts = joined(only_a.doubts(), only_b.doubts());
  shared.require_also(
      when(doubts.empty() ? Datum(only_a.holds_now() | only_b.holds_now()) : doubts[0], true));
  return shared;
}

void Guard::require_also(const Guard& other) {
  never_ |= other.never_;
  for (const Test& test : other.tests_) {
    // Different predicates can be the same poison.
    never_ |= holds<Value>(test.predicate) && has({test.predicate, !test.side});
    if (!has(test)) tests_.push_back(test);
  }
}

Data Guard::doubts() const {
  Data found;
  for (const Test& test : tests_) {
    if (holds<Poison>(test.predicate)) found.push_back(test.predicate);
  }
  return found;
}

Value Guard::holds_now() const {
  Value all = integer_scalar(DType::Bool, !never_);
  for (const Test& test : tests_) {
    const Value predicate = std::get<Value>(test.predicate);
    all = all & (test.side ? predicate : ~predicate);
  }
  return all;
}

}  // namespace ingot::tensorflow
