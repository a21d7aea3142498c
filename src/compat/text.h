#pragma once

#include "compat/tools.h"
#include "support/text.h"

namespace ingot::compat {

// The pieces between separators, without white space around them. Empty text has none.
Words split_at(std::string_view text, std::string_view separator);
std::string to_upper(std::string text);
// Each run of characters other than letters and digits becomes one underscore.
std::string with_underscores(const std::string& text);
// Replaces a leading ~, $NAME and ${NAME}, as Python's os.path does.
std::string expand_variables(const std::string& path);
std::string escaped_for_xml(std::string text);

}  // namespace ingot::compat
