#pragma once

#include "compat/xla_class.h"

namespace ingot::compat {

std::string class_header(const XlaClass& layout, const Compiled& compiled);

}  // namespace ingot::compat
