#include <gtest/gtest.h>

#include <random>

#include "support/error.h"
#include "tools/npy.h"

namespace ingot {
namespace {

// As NumPy's description of the format lays it out.
std::string npy_file(const std::string& header, const std::string& data) {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header + data;
}

TEST(Npy, ReadsEitherOrderOfAxesAndBytes) {
  const Tensor tensor = parse_npy(npy_file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }\n",
                                           std::string("\0\1\0\2\0\3\0\4\0\5\1\0", 12)));
  EXPECT_EQ(tensor.shape(), (Extents{2, 3}));
  EXPECT_EQ(tensor.integers(), (std::vector<int64_t>{1, 3, 5, 2, 4, 256}));
}

TEST(Npy, AHugeShapeIsRefusedBeforeAnythingIsAllocated) {
  for (const char* shape :
       {"(99999999999,)", "(4294967296, 4294967296)", "(99999999999999999999,)", "(-1,)"}) {
    EXPECT_THROW(parse_npy(npy_file(
                     fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': {}, }}\n", shape), "")),
                 Error);
  }
}

TEST(Npy, MutatedFilesGiveATensorOrAnError) {
  const std::string clean =
      npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n", std::string(24, 'x'));
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kTrials = 20000;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = clean;
    for (unsigned edits = 1 + random() % 3; edits > 0; --edits) {
      const std::string piece = random() % 2 ? clean.substr(random() % clean.size(), random() % 4)
                                             : std::string(1, static_cast<char>(random()));
      bytes.replace(random() % bytes.size(), random() % 3, piece);
    }
    try {
      EXPECT_LE(parse_npy(bytes).bytes(), std::ssize(bytes));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, kTrials);
}

}  // namespace
}  // namespace ingot
