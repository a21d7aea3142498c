#pragma once

#include "tools/report/diagram.h"

namespace ingot::report {

// An <svg> element, laid out by Graphviz. Box N has the id "nodeN", and links to "obstacleN" or "kernelN",
// counting from 1.
std::string draw(const std::vector<Box>& boxes);

}  // namespace ingot::report
