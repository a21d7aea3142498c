#pragma once

#include <string>
#include <vector>

#include "support/process.h"

// Stand-ins for the tools of TensorFlow and CMS. Each takes its arguments, and returns the exit status or
// throws an Error.
namespace ingot::compat {

// `ingot compat`: one of the tools by name, or a flag that asks for a folder.
int run(const Words& arguments);

int saved_model_cli(const Words& arguments);
int tfcompile(const Words& arguments);
int tf2xla_supported_ops(const Words& arguments);
int cmsml_check_aot_compatibility(const Words& arguments);
int cmsml_compile_tf_graph(const Words& arguments);
int cms_tfaot_compile(const Words& arguments);

}  // namespace ingot::compat
