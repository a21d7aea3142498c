#include "import/import.h"

#include "import/inputs.h"
#include "import/leading_axes.h"
#include "ir/allowance.h"
#include "ir/builder.h"

namespace ingot {
namespace {

int64_t bytes_allowed(const Model& model, const ImportOptions& options) {
  int64_t given = 0;
  for (const auto& [name, array] : options.values) given += array.bytes();
  for (const std::filesystem::path& file : model.files()) {
    if (std::filesystem::is_regular_file(file))
      given += static_cast<int64_t>(std::filesystem::file_size(file));
  }
  return limits::kConstantBytes + limits::kComputedPerByte * given;
}

// Imports again for as long as that tells more about the axes.
Imported import_until_settled(const Model& model, const ImportOptions& options, InputDeclarer& inputs) {
  for (;;) {
    const Allowance allowance([&] { return bytes_allowed(model, options); });
    Builder builder;
    builder.broadcast_results = inputs.axes().broadcast_results();
    Imported imported = model.lower(options, inputs);
    imported.axis_sources = inputs.axes().take_sources();
    if (!inputs.axes().learn(builder)) return imported;
  }
}

// `as_one` is the import in which all the unnamed leading axes are the batch.
LeadingAxes find_leading_axes(const Model& model, ImportOptions options, const Imported& as_one,
                              const InputAxes& axes) {
  // Fixing a size must not change which axes there are.
  if (options.dims.erase(std::string(kBatchAxis)) + options.sizes.erase(std::string(kBatchAxis)) > 0) {
    InputDeclarer inputs(options);
    return find_leading_axes(model, options, import_until_settled(model, options, inputs), inputs.axes());
  }
  if (!axes.has_constrained_batch() && !(as_one.graph && sets_batch_against_itself(*as_one.graph))) return {};
  LeadingAxes own;
  for (const std::string& input : axes.unnamed_leading()) own[input] = invented_axis_name(input, 0);
  const auto is_leading = [](const auto& axis) { return axis.first.ends_with("_0"); };
  std::erase_if(options.dims, is_leading);
  std::erase_if(options.sizes, is_leading);
  InputDeclarer inputs(options, own);
  const Imported apart = import_until_settled(model, options, inputs);
  return apart.graph ? axes_apart_from_batch(*apart.graph, inputs.axes()) : LeadingAxes{};
}

}  // namespace

std::string Obstacle::text() const {
  if (node.empty()) return message;
  const std::string place = function.empty() ? "" : fmt::format(" in function '{}'", function);
  return fmt::format("node '{}' ({}){}: {}", node, op, place, message);
}

Imported import_model(const Model& model, const ImportOptions& options) {
  std::optional<InputDeclarer> inputs(std::in_place, options);
  Imported imported = import_until_settled(model, options, *inputs);
  const LeadingAxes leading = inputs->axes().unnamed_leading().size() > 1
                                  ? find_leading_axes(model, options, imported, inputs->axes())
                                  : LeadingAxes{};
  if (!leading.empty()) imported = import_until_settled(model, options, inputs.emplace(options, leading));
  if (imported.obstacles.empty()) inputs->check_options_used();
  return imported;
}

}  // namespace ingot
