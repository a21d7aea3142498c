#pragma once

#include "codegen/tile_evaluator.h"

namespace ingot::codegen {

using ByteDot = Vec (*)(const Vec& sums, const Vec& a, const Vec& b);

// Adds the products of two words of each factor, which share an int16 on the way.
Vec dot_two_words(const Vec& sums, const Vecs& first, const Vecs& second);

// Emits one round of a tile of byte products, by calling `round` with the function that multiplies, or with
// null for dot_two_words, if the round `joins` two. Where a quicker way may saturate, the tile chooses
// between two at run time.
Vecs with_fastest_byte_dot(const cpu::VectorKernel& kernel, TileEvaluator& tile, DimEmitter& dims,
                           VectorBuilder& builder, bool joins, const std::function<Vecs(ByteDot)>& round);

}  // namespace ingot::codegen
