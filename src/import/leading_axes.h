#pragma once

#include "import/axes.h"

// Leading axes without a name are one batch, unless the model plainly treats them as different things: it
// indexes one with the other, as edges do nodes, pairs every row of one with every row of the other, joins
// them end to end, or needs them to have different sizes.
namespace ingot {

// Whether a graph does one of those things with its batch and its batch.
bool sets_batch_against_itself(const Graph& graph);

// From a graph that was imported with a leading axis of its own for each of `axes.unnamed_leading()`, those
// that must keep it.
LeadingAxes axes_apart_from_batch(const Graph& graph, const InputAxes& axes);

}  // namespace ingot
