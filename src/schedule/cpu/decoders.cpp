#include "schedule/cpu/decoders.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kLanes = kMachine.lanes;

// Expressions that will stand from `first` on in a kernel.
class ExprChain {
 public:
  explicit ExprChain(int first) : first_(first) {}

  int add(Expr expr) {
    const int number = first_ + static_cast<int>(exprs.size());
    if (expr.kind == Expr::Kind::Load) loads.push_back(number);
    exprs.push_back(std::move(expr));
    return number;
  }
  int integer(const Dim& value) {
    return add({.kind = Expr::Kind::Index, .dtype = DType::I32, .index = value});
  }
  int apply(ScalarOp op, int a, int b) {
    return add({.kind = Expr::Kind::Apply, .dtype = exprs[a - first_].dtype, .op = op, .operands = {a, b}});
  }
  int cast(int x, DType dtype, ScalarOp op = ScalarOp::Cast) {
    return exprs[x - first_].dtype == dtype
               ? x
               : add({.kind = Expr::Kind::Apply, .dtype = dtype, .op = op, .operands = {x}});
  }

  std::vector<Expr> exprs;
  std::vector<int> loads;

 private:
  int first_;
};

// The code plus a power of two, and that power. Four bits that are masked into the place of its units need
// neither a shift nor a conversion.
std::pair<int, int> biased_nibble(ExprChain& chain, int byte, const Dim& position) {
  const auto bits_of_power = [](int exponent) { return int64_t{127 + exponent} << 23; };
  const Dim upper = floor_mod(floor_div(position, kLanes), 2);
  const int word = chain.cast(byte, DType::I32);
  const int nibble = chain.apply(ScalarOp::And, word, chain.integer(0x0f + upper * (0xf0 - 0x0f)));
  const int power = chain.integer(bits_of_power(23) + upper * (bits_of_power(19) - bits_of_power(23)));
  const int sum = chain.cast(chain.apply(ScalarOp::Or, nibble, power), DType::F32, ScalarOp::Bitcast);
  return {sum, chain.cast(power, DType::F32, ScalarOp::Bitcast)};
}

void add_decoder(ExprChain& chain, const Encoding& encoding, const NarrowLoads& loads) {
  const int code = chain.add(loads.code);
  if (encoding.bits == 16) return void(chain.cast(code, DType::F32));
  const int scale = chain.cast(chain.add(loads.scale), DType::F32);
  int zero = loads.zero ? chain.cast(chain.add(*loads.zero), DType::F32) : -1;
  if (!loads.zero && encoding.zeros.integer(0) != 0)
    zero = chain.add(
        {.kind = Expr::Kind::Literal, .dtype = DType::F32, .literal = encoding.zeros.cast(DType::F32)});
  int steps = -1;
  if (encoding.bits == 4) {
    const auto [sum, power] = biased_nibble(chain, code, loads.position);
    steps = sum;
    zero = zero < 0 ? power : chain.apply(ScalarOp::Add, power, zero);
  } else {
    steps = chain.cast(code, DType::F32);
  }
  if (zero >= 0) steps = chain.apply(ScalarOp::Sub, steps, zero);
  chain.cast(chain.cast(chain.apply(ScalarOp::Mul, steps, scale), encoding.precision), DType::F32);
  // A cast to its own type keeps the product apart from what is added to it.
  const auto last = chain.loads[0] + static_cast<int>(chain.exprs.size()) - 1;
  chain.add({.kind = Expr::Kind::Apply, .dtype = DType::F32, .op = ScalarOp::Cast, .operands = {last}});
}

}  // namespace

Tensor in_nibbles(const Tensor& codes) {
  constexpr int64_t kPiece = 1 << 14;
  const int64_t length = codes.shape().back();
  Extents shape = codes.shape();
  shape.back() = length / (2 * kLanes) * kLanes + std::min(length % (2 * kLanes), kLanes);
  Tensor bytes(DType::U8, shape);
  std::vector<std::byte> piece(kPiece);
  std::byte* row = bytes.data();
  for (int64_t first = 0, i = 0, size = codes.size(); first < size; first += kPiece) {
    piece.resize(std::min(kPiece, size - first));
    codes.copy_elements(first, std::ssize(piece), piece.data());
    for (const std::byte code : piece) {
      row[i / (2 * kLanes) * kLanes + i % kLanes] |= code << (i / kLanes % 2 * 4);
      if (++i == length) i = 0, row += shape.back();
    }
  }
  return bytes;
}

Dim byte_of_nibble(const Dim& position) {
  return floor_div(position, 2 * kLanes) * kLanes + floor_mod(position, kLanes);
}

std::vector<int> decode_instead(VectorKernel& kernel, int load, const Encoding& encoding,
                                const NarrowLoads& loads) {
  ExprChain chain(load);
  add_decoder(chain, encoding, loads);
  if (kernel.is_contraction() && kernel.inside_reduction()[load]) {
    std::vector<int>& factors = kernel.exprs[kernel.reduction->term].operands;
    if (factors[0] == load) std::swap(factors[0], factors[1]);
    kernel.decodes = true;
  }
  const int added = static_cast<int>(chain.exprs.size()) - 1;
  for (int& padded : kernel.padded_loads) padded += padded > load ? added : 0;
  kernel.replace(load, chain.exprs);
  return chain.loads;
}

}  // namespace ingot::cpu
