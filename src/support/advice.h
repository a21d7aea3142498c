#pragma once

#include "support/error.h"

// The flags that meet a Need.
namespace ingot {

// The flag that fixes an axis, with a placeholder for the size.
std::string dim_flag(const std::string& axis);

// What to add to the message of an Error with these needs. It is empty if there is no flag to advise.
std::string advice_for(const std::vector<Need>& needs);

}  // namespace ingot
