#include "loops/sizes.h"

namespace ingot::loops {

// A strip's length is the rows divided by a count of strips, so fewer rows may give a longer one.
static bool divides_by_rows(const Dim& size) {
  return std::ranges::any_of(size.terms(), [](const Dim::Term& term) {
    return std::ranges::any_of(term.factors, [](const AtomRef& atom) {
      return !atom->is_variable() &&
             ((atom->kind == Atom::Kind::Quotient && atom->right.mentions(kChunkRows)) ||
              divides_by_rows(atom->left) || divides_by_rows(atom->right));
    });
  });
}

Dim in_full_chunk(const Dim& size) {
  if (!divides_by_rows(size)) {
    return size.substitute(
        [](const Atom& axis) { return axis.text == kChunkRows ? std::optional(axis.left) : std::nullopt; });
  }
  Dim total = size.constant_term();
  for (const Dim::Term& term : size.terms()) {
    Dim bound = term.coefficient;
    for (const AtomRef& atom : term.factors)
      bound *= divides_by_rows(Dim(atom)) ? Dim(atom->most) : in_full_chunk(Dim(atom));
    total += bound;
  }
  return total;
}

bool may_be_shorter_than(const Dim& size, int64_t length) {
  const Dim full = in_full_chunk(size);
  const Dim smallest =
      full.substitute([](const Atom& axis) { return std::optional<Dim>(std::max<int64_t>(axis.least, 1)); });
  return !full.is_constant() && smallest.value() < length;
}

}  // namespace ingot::loops
