#pragma once

#include <CLI/CLI.hpp>

#include "compat/saved_model_class.h"
#include "compat/tools.h"

namespace ingot::compat {

// A command line with the habits of argparse and absl: a repeated flag's last value counts, and `--flag=` is
// empty.
class Flags : public CLI::App {
 public:
  Flags(const std::string& description, const std::string& tool);

  // Accepts flags that change nothing here. Each takes a value.
  void ignore(const Words& names);
  // The flags of aot_compile_cpu that say how to compile, and not what.
  void add_aot_flags(AotFlags& aot);

  // The exit status if the program should end here, as after --help or wrong usage.
  std::optional<int> read(const Words& arguments, int wrong_usage = 2);
};

// Reads the text of --additional-flags.
AotFlags parse_aot_flags(const std::string& text);

}  // namespace ingot::compat
