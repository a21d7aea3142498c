#include <array>

#include "ir/dim.h"

namespace ingot {
namespace {

void append_text(const Dim& dim, std::string& text);

void append_text(const Atom& atom, std::string& text) {
  constexpr std::array kFloatOps{"float", "integer", "single", "fadd",   "fmul", "fdiv",
                                 "fmin",  "fless",   "sqrt",   "ffloor", "round"};
  if (atom.is_variable()) {
    text += atom.text;
    return;
  }
  text += atom.kind == Atom::Kind::Quotient    ? "floor"
          : atom.kind == Atom::Kind::Minimum   ? "min"
          : atom.kind == Atom::Kind::Broadcast ? "broadcast"
                                               : kFloatOps.at(static_cast<size_t>(atom.op));
  text += '(';
  append_text(atom.left, text);
  if (atom.kind != Atom::Kind::Float || atom.right != 0) {
    text += ", ";
    append_text(atom.right, text);
  }
  text += ')';
}

void append_text(const Dim& dim, std::string& text) {
  const size_t start = text.size();
  const auto append = [&](int64_t coefficient, const std::vector<AtomRef>& factors) {
    if (coefficient >= 0 && text.size() > start) text += '+';
    if ((coefficient != 1 && coefficient != -1) || factors.empty()) {
      text += std::to_string(coefficient) + (factors.empty() ? "" : "*");
    } else if (coefficient < 0) {
      text += '-';
    }
    for (size_t i = 0; i < factors.size(); ++i) {
      if (i > 0) text += '*';
      append_text(*factors[i], text);
    }
  };
  for (const Dim::Term& term : dim.terms()) append(term.coefficient, term.factors);
  if (dim.constant_term() != 0 || dim.is_constant()) append(dim.constant_term(), {});
}

}  // namespace

std::string Dim::text() const {
  std::string text;
  append_text(*this, text);
  return text;
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

}  // namespace ingot
