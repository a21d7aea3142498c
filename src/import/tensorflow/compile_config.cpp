#include "import/tensorflow/compile_config.h"

#include "import/protobuf_file.h"
#include "import/tensorflow/decode.h"
#include "tensorflow/tensorflow.pb.h"

namespace ingot::tensorflow {
namespace {

CompileConfig::Entry config_entry(const std::string& node, int64_t output, const std::string& name) {
  require(!node.empty(), "an entry of the config has no node_name");
  require(output >= 0, "the output_index of '{}' is negative", node);
  return {node, output, name};
}

void add_type(CompileConfig::Entry& entry, proto::DataType code, const proto::TensorShape& shape) {
  const ElementType type{code};
  entry.dtype = type.real();
  require(code == proto::DT_INVALID || entry.dtype, "'{}' is of type {}, which compiled code cannot take",
          entry.node, type.name());
  for (const DeclaredAxis& axis : decode_shape(shape).value_or(std::vector<DeclaredAxis>(1))) {
    require(axis.size.has_value(), "the shape of '{}' must be fully known", entry.node);
    entry.shape.push_back(*axis.size);
  }
}

}  // namespace

CompileConfig read_compile_config(const std::filesystem::path& file) {
  proto::CompileConfig stored;
  read_message(file, "a tf2xla.Config", stored, UnknownFields::RefuseInText);
  CompileConfig config;
  for (const auto& feed : stored.feed()) {
    config.feeds.push_back(config_entry(feed.id().node_name(), feed.id().output_index(), feed.name()));
    add_type(config.feeds.back(), feed.type(), feed.shape());
  }
  for (const auto& fetch : stored.fetch())
    config.fetches.push_back(config_entry(fetch.id().node_name(), fetch.id().output_index(), fetch.name()));
  for (const auto& variable : stored.variable()) {
    config.variables.push_back(config_entry(variable.node_name(), 0, variable.name()));
    add_type(config.variables.back(), variable.type(), variable.shape());
    config.variables.back().readonly = variable.readonly();
  }
  require(!config.fetches.empty(), "{} has no fetch", file.string());
  return config;
}

}  // namespace ingot::tensorflow
