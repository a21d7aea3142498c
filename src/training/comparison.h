#pragma once

#include <nlohmann/json.hpp>

#include "training/object_file.h"

namespace ingot::training {

// Sizes with LLVM's heuristic, and with a policy.
struct Comparison {
  Bytes before, after;

  double change() const;
  // With code, unwind tables and data apart.
  void print(std::string_view title) const;
  nlohmann::ordered_json to_json() const;
};

double relative_change(int64_t before, int64_t after);

// The heading of a table of sizes, and one of its rows.
inline constexpr std::string_view kSizeColumns = "   Default     Policy   Change";
void print_sizes(int64_t before, int64_t after, std::string_view what);

// What the figures are, with or without the user's command that links.
std::string_view title_of_sizes(bool is_linked);

}  // namespace ingot::training
