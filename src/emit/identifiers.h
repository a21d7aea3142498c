#pragma once

#include <set>
#include <string>
#include <vector>

#include "ir/dtype.h"

namespace ingot {

// Throws an Error unless the name can start C symbols and name a C++ namespace.
void check_model_name(const std::string& name);

// A distinct C and C++ identifier for each name, none of them in `taken`. Names that are fine as they are
// keep their spelling.
std::vector<std::string> identifiers_for(const std::vector<std::string>& names,
                                         std::set<std::string> taken = {});

// Whether it consists of letters, digits and underscores, and starts with no digit.
bool is_identifier(std::string_view text);
// Whether it can name a C++ class or namespace.
bool is_class_name(const std::string& text);

std::string c_type(DType dtype);

// The text in quotes, with whatever could end or continue a comment escaped.
std::string quoted_for_comment(const std::string& text);

}  // namespace ingot
