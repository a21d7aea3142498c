#pragma once

#include "import/tensorflow/source.h"

namespace ingot::tensorflow {

namespace proto {
class TensorShape;
}

DeclaredShape decode_shape(const proto::TensorShape& shape);
std::vector<MetaGraph> read_saved_model(const std::filesystem::path& file);
MetaGraph read_graph_def(const std::filesystem::path& file);

}  // namespace ingot::tensorflow
