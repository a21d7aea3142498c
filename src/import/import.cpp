#include "import/import.h"

#include "import/inputs.h"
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

}  // namespace

std::string Obstacle::text() const {
  if (node.empty()) return message;
  const std::string place = function.empty() ? "" : fmt::format(" in function '{}'", function);
  return fmt::format("node '{}' ({}){}: {}", node, op, place, message);
}

Imported import_model(const Model& model, const ImportOptions& options) {
  InputDeclarer inputs(options);
  for (;;) {
    const Allowance allowance([&] { return bytes_allowed(model, options); });
    Builder builder;
    Imported imported = model.lower(options, inputs);
    imported.axis_sources = inputs.take_axis_sources();
    if (inputs.learn(builder.equations(), builder.conditions())) continue;
    if (imported.obstacles.empty()) inputs.check_options_used();
    return imported;
  }
}

}  // namespace ingot
