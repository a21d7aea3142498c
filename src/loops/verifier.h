#pragma once

#include "loops/program.h"

namespace ingot::loops {

// Checks that expressions are well typed and in order, that every variable has a value where it is used, and
// that no buffer is read before it is written or written though it is constant. Throws an InternalError.
void verify(const Program& program);

}  // namespace ingot::loops
