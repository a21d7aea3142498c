#include "ir/scalar_op.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <vector>

namespace ingot {
namespace {

using U = uint64_t;  // Unsigned arithmetic wraps instead of overflowing.

bool less(int64_t a, int64_t b, DType dtype) { return dtype == DType::U64 ? U(a) < U(b) : a < b; }

int64_t divide(int64_t a, int64_t b, DType dtype) {
  if (b == 0) return 0;
  if (dtype == DType::U64) return static_cast<int64_t>(U(a) / U(b));
  return b == -1 ? static_cast<int64_t>(-U(a)) : a / b;
}

int64_t power(int64_t base, int64_t exponent, DType dtype) {
  if (less(exponent, 0, dtype) && base != 1 && base != -1) return 0;
  U result = 1;
  for (U bits = exponent, square = base; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return static_cast<int64_t>(result);
}

int shift_count(int64_t count, DType dtype) {
  return less(count, 0, dtype) ? 0 : static_cast<int>(std::min<U>(count, bits_of(dtype) - 1));
}

// In the order of ScalarOp.
std::vector<ScalarOpInfo> make_table() {
  // clang-format off
#define REAL(expression) []([[maybe_unused]] double a, [[maybe_unused]] double b) -> double { return expression; }
#define INTEGER(expression) \
  []([[maybe_unused]] int64_t a, [[maybe_unused]] int64_t b, [[maybe_unused]] DType t) { return static_cast<int64_t>(expression); }
  return {
      // name, arity, takes bool, gives bool, cost
      {"add",         2, false, false,   1, REAL(a + b), INTEGER(U(a) + U(b))},
      {"sub",         2, false, false,   1, REAL(a - b), INTEGER(U(a) - U(b))},
      {"mul",         2, false, false,   1, REAL(a * b), INTEGER(U(a) * U(b))},
      {"div",         2, false, false,  10, REAL(a / b), INTEGER(divide(a, b, t))},
      {"rem",         2, false, false, 100, REAL(std::fmod(a, b)), INTEGER(b == 0 ? 0 : U(a) - U(divide(a, b, t)) * U(b))},
      {"pow",         2, false, false, 150, REAL(std::pow(a, b)), INTEGER(power(a, b, t))},
      {"max",         2, true,  false,   1, REAL(a > b || std::isnan(a) ? a : b), INTEGER(less(a, b, t) ? b : a)},
      {"min",         2, true,  false,   1, REAL(a < b || std::isnan(a) ? a : b), INTEGER(less(a, b, t) ? a : b)},
      {"neg",         1, false, false,   1, REAL(-a), INTEGER(-U(a))},
      {"abs",         1, false, false,   1, REAL(std::fabs(a)), INTEGER(less(a, 0, t) ? -U(a) : U(a))},
      {"and",         2, true,  false,   1, nullptr, INTEGER(a & b)},
      {"or",          2, true,  false,   1, nullptr, INTEGER(a | b)},
      {"xor",         2, true,  false,   1, nullptr, INTEGER(a ^ b)},
      {"not",         1, true,  false,   1, nullptr, INTEGER(t == DType::Bool ? !a : ~a)},
      {"shift_left",  2, false, false,   1, nullptr, INTEGER(U(a) << shift_count(b, t))},
      {"shift_right", 2, false, false,   1, nullptr, INTEGER(t == DType::U64 ? U(a) >> shift_count(b, t) : U(a >> shift_count(b, t)))},
      {"pop_count",   1, false, false,  12, nullptr, INTEGER(std::popcount(U(a) << (64 - bits_of(t))))},
      {"floor",       1, false, false,   2, REAL(std::floor(a)), nullptr},
      {"round_even",  1, false, false,   2, REAL(std::nearbyint(a)), nullptr},
      {"sqrt",        1, false, false,  12, REAL(std::sqrt(a)), nullptr},
      {"exp",         1, false, false,  16, REAL(std::exp(a)), nullptr},
      {"expm1",       1, false, false,  20, REAL(std::expm1(a)), nullptr},
      {"log",         1, false, false,  30, REAL(std::log(a)), nullptr},
      {"log1p",       1, false, false,  40, REAL(std::log1p(a)), nullptr},
      {"tanh",        1, false, false,  24, REAL(std::tanh(a)), nullptr},
      {"sigmoid",     1, false, false,  28, REAL(a < 0 ? std::exp(a) / (1 + std::exp(a)) : 1 / (1 + std::exp(-a))), nullptr},
      {"erf",         1, false, false,  40, REAL(std::erf(a)), nullptr},
      {"erfc",        1, false, false,  60, REAL(std::erfc(a)), nullptr},
      {"lgamma",      1, false, false, 300, REAL(std::lgamma(a)), nullptr},
      {"sin",         1, false, false, 100, REAL(std::sin(a)), nullptr},
      {"cos",         1, false, false, 100, REAL(std::cos(a)), nullptr},
      {"tan",         1, false, false, 110, REAL(std::tan(a)), nullptr},
      {"atan2",       2, false, false,  50, REAL(std::atan2(a, b)), nullptr},
      {"equal",       2, true,  true,    1, REAL(a == b), INTEGER(a == b)},
      {"less",        2, false, true,    1, REAL(a < b), INTEGER(less(a, b, t))},
      {"less_equal",  2, false, true,    1, REAL(a <= b), INTEGER(!less(b, a, t))},
      {"select",      3, true,  false,   1, nullptr, nullptr},
      {"mul_add_high",3, false, false,   6, nullptr, nullptr},
      {"cast",        1, true,  false,   2, nullptr, nullptr},
      {"bitcast",     1, false, false,   0, nullptr, nullptr},
      {"check",       2, true,  true,    2, nullptr, nullptr},
  };
#undef REAL
#undef INTEGER
  // clang-format on
}

}  // namespace

const ScalarOpInfo& info_of(ScalarOp op) {
  static const std::vector<ScalarOpInfo> kTable = make_table();
  return kTable[static_cast<size_t>(op)];
}

}  // namespace ingot
