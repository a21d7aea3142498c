#pragma once

#include <concepts>

namespace ingot {

// A visitor made of lambdas. With one for each alternative, a new alternative does not compile.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

// For a case that serves several alternatives, and still names each.
template <class T, class... Alternatives>
concept OneOf = (std::same_as<T, Alternatives> || ...);

}  // namespace ingot
