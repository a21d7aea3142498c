#pragma once

#include "ir/dim.h"

// Closed forms over all the values of some indices.
namespace ingot {

// By the name of each index, its extent.
using IndexRanges = std::map<std::string, Dim>;

// The sum of a formula that is 0 or 1, and compares indices with sizes, with each other along one kind of
// diagonal, or by their remainders. Nothing for any other.
std::optional<Dim> sum_over_indices(const Dim& term, const IndexRanges& ranges);

// The least value of a formula that is linear in the indices.
std::optional<Dim> least_over_indices(const Dim& formula, const IndexRanges& ranges);

}  // namespace ingot
