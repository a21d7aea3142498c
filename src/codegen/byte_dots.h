#pragma once

#include "codegen/tile_evaluator.h"

namespace ingot::codegen {

using ByteDot = Vec (*)(const Vec& sums, const Vec& a, const Vec& b);

// Emits one step of a tile of byte products, by calling `step` with the function that multiplies. Where the
// CPU has a quicker one that may saturate, the tile's activations choose between the two at run time.
Vecs with_fastest_byte_dot(const cpu::VectorKernel& kernel, TileEvaluator& tile, DimEmitter& dims,
                           VectorBuilder& builder, const std::function<Vecs(ByteDot)>& step);

}  // namespace ingot::codegen
