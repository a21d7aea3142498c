#pragma once

#include "compat/xla_class.h"

namespace ingot::compat {

std::string class_header(const XlaClass& layout, const Compiled& compiled);

// What `header` writes when given a tag for its class: a hash of its own text and of the text that it
// includes.
std::string tagged_by_contents(const std::function<std::string(const std::string&)>& header,
                               const std::string& included = "");

}  // namespace ingot::compat
