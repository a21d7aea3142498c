#pragma once

#include <string>
#include <unordered_set>
#include <vector>

#include "onnx/onnx.pb.h"

namespace ingot::onnx {

using Nodes = google::protobuf::RepeatedPtrField<proto::Node>;
using Names = std::vector<std::string>;

struct Schedule {
  std::vector<const proto::Node*> nodes;  // Each after those that it reads.
  std::unordered_set<std::string>
      used;  // The outputs, and every name that the nodes or their subgraphs read.
};

// The nodes that the outputs depend on, short of the names that are `given`. Files need not list their nodes
// in order; a node on a cycle comes before one that it reads, and then fails to find its input.
Schedule schedule(const Nodes& nodes, const Names& outputs, const Names& given = {});

Names names_of(const google::protobuf::RepeatedPtrField<proto::ValueInfo>& values);

}  // namespace ingot::onnx
