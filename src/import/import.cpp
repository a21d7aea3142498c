#include "import/import.h"

#include "import/inputs.h"
#include "ir/builder.h"

namespace ingot {

std::string Obstacle::text() const {
  if (node.empty()) return message;
  const std::string place = function.empty() ? "" : fmt::format(" in function '{}'", function);
  return fmt::format("node '{}' ({}){}: {}", node, op, place, message);
}

Imported import_model(const Model& model, const ImportOptions& options) {
  InputDeclarer inputs(options);
  for (;;) {
    Builder builder;
    Imported imported = model.lower(options, inputs);
    imported.axis_sources = inputs.take_axis_sources();
    if (inputs.learn(builder.equations(), builder.conditions())) continue;
    if (imported.obstacles.empty()) inputs.check_options_used();
    return imported;
  }
}

}  // namespace ingot
