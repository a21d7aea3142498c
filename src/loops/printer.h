#pragma once

#include "loops/program.h"

namespace ingot::loops {

// Its loops, as in "for %0<$rows %1<32 reducing %2<8". `mark` may add a word to each.
std::string heading(const Kernel& kernel, const std::function<std::string(int loop)>& mark = {});
// Its expressions and stores, a line for each.
std::string body_text(const Kernel& kernel);

// What a later stage has added to a program.
struct Annotations {
  std::function<std::string(const Kernel&)> heading = [](const Kernel& kernel) {
    return loops::heading(kernel);
  };
  bool placed = false;  // Whether buffers have their offsets.
};

std::string to_string(const Program& program, const Annotations& annotations = {});
// How to_string names one of the program's routines.
std::string title_of(const Routine& routine, const Program& program);

}  // namespace ingot::loops
