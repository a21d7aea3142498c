// ingot-mlgo-launch: `ingot mlgo launch` as one executable, which starts sooner.
#include <cstdio>

#include "mlgo/commands.h"

int main(int argc, char** argv) try {
  return ingot::mlgo::launch({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fprintf(stderr, "ingot: error: %s\n", error.what());
  return 1;
}
