#pragma once

#include "compat/aot_config.h"
#include "compat/xla_class.h"

namespace ingot::compat {

// cms-tfaot's model.h: a tfaot::Wrapper over the class of each batch size.
std::string wrapper_header(const AotConfig& config, const std::map<int64_t, CompiledClass>& classes);

}  // namespace ingot::compat
