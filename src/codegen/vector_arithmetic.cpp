// The operations of vector_builder.h that work on registers.
#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/llvm_builder.h"
#include "support/error.h"

namespace ingot::codegen {
namespace {

using Op = llvm::Instruction::BinaryOps;
using Predicate = llvm::CmpInst::Predicate;

Vec with_ir(Vec model, llvm::Value* ir) {
  model.ir = ir;
  return model;
}

// The arguments as Vecs of one type and width.
template <size_t N>
std::array<Vec, N> unify(const std::array<Arg, N>& arguments, int lanes = 1) {
  Vec model;
  for (const Arg& argument : arguments) {
    if (!argument.vec()) continue;
    expect(!model || model.dtype == argument.vec().dtype, "operands have one type");
    model = argument.vec();
    lanes = std::max(lanes, model.lanes);
  }
  expect(static_cast<bool>(model), "a number needs a Vec to take its type from");
  std::array<Vec, N> result;
  for (size_t i = 0; i < N; ++i) result[i] = broadcast(arguments[i].beside(model), lanes);
  return result;
}

template <class Code>
Code by_kind(DType dtype, Code for_float, Code for_signed, Code for_unsigned) {
  return is_float(dtype) ? for_float : is_signed(dtype) ? for_signed : for_unsigned;
}

Vec binary(const Arg& a, const Arg& b, Op for_float, Op for_signed, Op for_unsigned) {
  const auto [x, y] = unify<2>({a, b});
  return with_ir(
      x, x.builder->llvm().CreateBinOp(by_kind(x.dtype, for_float, for_signed, for_unsigned), x.ir, y.ir));
}

Vec bitwise(const Arg& a, const Arg& b, Op op) {
  expect(!is_float((a.vec() ? a : b).vec().dtype), "bit operations take integers");
  return binary(a, b, op, op, op);
}

Vec compare(const Arg& a, const Arg& b, Predicate for_float, Predicate for_signed, Predicate for_unsigned) {
  const auto [x, y] = unify<2>({a, b});
  const Predicate predicate = by_kind(x.dtype, for_float, for_signed, for_unsigned);
  return {x.builder, x.builder->llvm().CreateCmp(predicate, x.ir, y.ir), DType::Bool, x.lanes};
}

Vec unary(llvm::Intrinsic::ID id, const Vec& x) {
  return with_ir(x, x.builder->llvm().CreateUnaryIntrinsic(id, x.ir));
}

Vec fma_instruction(const Vec& x, const Vec& y, const Vec& z) {
  return with_ir(
      x, x.builder->llvm().CreateIntrinsic(llvm::Intrinsic::fma, {x.ir->getType()}, {x.ir, y.ir, z.ir}));
}

// An inexact sum goes to its odd neighbour, which is never halfway between two float32. So rounding it again
// gives what one rounding would (Boldo and Melquiond, 2008).
Vec sum_rounded_to_odd(const Vec& a, const Vec& b) {
  const Vec sum = a + b;
  const Vec share_of_b = sum - a;
  const Vec error = (a - (sum - share_of_b)) + (b - share_of_b);  // NaN if the sum is not finite.
  const Vec outwards = error * sum;
  const Vec too_large = convert(outwards < 0, DType::I64);
  const Vec inexact = too_large | convert(outwards > 0, DType::I64);
  return bits_as((bits_as(sum, DType::I64) - too_large) | inexact, DType::F64);
}

// Applies an instruction that takes exactly `lanes` lanes to operands of any one width. Where they fall short
// of the smallest register, their lanes are repeated, since what was left there might be slow to work on.
Vec by_registers(const Vecs& operands, int lanes, const std::function<Vec(const Vecs&)>& instruction) {
  const int width = operands[0].lanes;
  if (width == lanes) return instruction(operands);
  const auto range_of = [&](int first, int count) {
    std::vector<int> order(count);
    for (int i = 0; i < count; ++i) order[i] = width < 4 ? i % width : first + i < width ? first + i : -1;
    Vecs parts;
    for (const Vec& operand : operands) parts.push_back(permute(operand, operand, order));
    return parts;
  };
  if (width < lanes) {
    const Vec result = instruction(range_of(0, lanes));
    return permute(result, result, axis_range(0, width));
  }
  const int half = static_cast<int>(std::bit_ceil(static_cast<unsigned>(width)) / 2);
  const Vec low = by_registers(range_of(0, half), lanes, instruction);
  return permute(low, by_registers(range_of(half, half), lanes, instruction), axis_range(0, width));
}

}  // namespace

Vec Vec::like(double value) const { return builder->real(dtype, value); }
Vec Vec::like_integer(int64_t value) const { return builder->integer(value, dtype); }

Vec operator+(const Arg& a, const Arg& b) { return binary(a, b, Op::FAdd, Op::Add, Op::Add); }
Vec operator-(const Arg& a, const Arg& b) { return binary(a, b, Op::FSub, Op::Sub, Op::Sub); }
Vec operator*(const Arg& a, const Arg& b) { return binary(a, b, Op::FMul, Op::Mul, Op::Mul); }
Vec operator/(const Arg& a, const Arg& b) { return binary(a, b, Op::FDiv, Op::SDiv, Op::UDiv); }
Vec operator&(const Arg& a, const Arg& b) { return bitwise(a, b, Op::And); }
Vec operator|(const Arg& a, const Arg& b) { return bitwise(a, b, Op::Or); }
Vec operator^(const Arg& a, const Arg& b) { return bitwise(a, b, Op::Xor); }
Vec operator<<(const Arg& a, const Arg& b) { return bitwise(a, b, Op::Shl); }
Vec operator>>(const Arg& a, const Arg& b) {
  return bitwise(a, b, is_signed((a.vec() ? a : b).vec().dtype) ? Op::AShr : Op::LShr);
}

Vec operator<(const Arg& a, const Arg& b) {
  return compare(a, b, Predicate::FCMP_OLT, Predicate::ICMP_SLT, Predicate::ICMP_ULT);
}
Vec operator<=(const Arg& a, const Arg& b) {
  return compare(a, b, Predicate::FCMP_OLE, Predicate::ICMP_SLE, Predicate::ICMP_ULE);
}
Vec equal(const Arg& a, const Arg& b) {
  return compare(a, b, Predicate::FCMP_OEQ, Predicate::ICMP_EQ, Predicate::ICMP_EQ);
}

Vec operator-(const Vec& x) {
  return is_float(x.dtype) ? with_ir(x, x.builder->llvm().CreateFNeg(x.ir)) : 0 - x;
}
Vec operator~(const Vec& x) { return with_ir(x, x.builder->llvm().CreateNot(x.ir)); }

Vec select(const Vec& condition, const Arg& if_true, const Arg& if_false) {
  const auto [x, y] = unify<2>({if_true, if_false}, condition.lanes);
  return with_ir(x, x.builder->llvm().CreateSelect(broadcast(condition, x.lanes).ir, x.ir, y.ir));
}

Vec lesser(const Arg& a, const Arg& b) {
  const auto [x, y] = unify<2>({a, b});
  return select(x < y, x, y);
}

Vec greater(const Arg& a, const Arg& b) {
  const auto [x, y] = unify<2>({a, b});
  return select(x > y, x, y);
}

Vec mul_add(const Arg& a, const Arg& b, const Arg& c) {
  const auto [x, y, z] = unify<3>({a, b, c});
  return is_float(x.dtype) && x.builder->fuses() ? fma_instruction(x, y, z) : x * y + z;
}

Vec fused_mul_add(const Arg& a, const Arg& b, const Arg& c) {
  const auto [x, y, z] = unify<3>({a, b, c});
  expect(x.dtype == DType::F32, "only a product of float32 is exact in float64");
  if (x.builder->cpu().has_fma) return fma_instruction(x, y, z);
  const Vec product = convert(x, DType::F64) * convert(y, DType::F64);
  const Vec addend = convert(z, DType::F64);
  const Vec sum = product + addend;
  const Vec rounded = convert(sum, DType::F32);
  // Rounding twice goes wrong only by way of a tie, which among subnormals can be at any bit.
  const Vec is_tie = equal(convert(bits_as(sum, DType::I64), DType::I32) << 3, INT32_MIN);
  const Vec is_tiny = (bits_as(rounded, DType::U32) << 1) - 1 < (1 << 24);
  return x.builder->branch(
      ~any(is_tie | is_tiny), [&] { return Vecs{rounded}; },
      [&] { return Vecs{convert(sum_rounded_to_odd(product, addend), DType::F32)}; })[0];
}

Vec abs(const Vec& x) {
  return is_float(x.dtype) ? unary(llvm::Intrinsic::fabs, x) : is_signed(x.dtype) ? greater(x, -x) : x;
}

Vec copy_sign(const Arg& magnitude, const Vec& sign) {
  const auto [x, y] = unify<2>({magnitude, sign});
  return with_ir(x, x.builder->llvm().CreateBinaryIntrinsic(llvm::Intrinsic::copysign, x.ir, y.ir));
}

Vec sqrt(const Vec& x) { return unary(llvm::Intrinsic::sqrt, x); }
Vec pop_count(const Vec& x) { return unary(llvm::Intrinsic::ctpop, x); }
Vec floor_instruction(const Vec& x) { return unary(llvm::Intrinsic::floor, x); }
// Unlike roundeven, rint is an instruction on all three architectures.
Vec round_even_instruction(const Vec& x) { return unary(llvm::Intrinsic::rint, x); }

bool has_truncating_instruction(const Vec& x) {
  return x.builder->cpu().architecture == "x86_64" && x.dtype == DType::F32 && x.lanes >= 4 &&
         x.builder->cpu().vector_bytes < 64;
}

Vec truncating_instruction(const Vec& x) {
  namespace id = llvm::Intrinsic;
  const int lanes = std::min(x.lanes, x.builder->cpu().vector_bytes / size_of(DType::F32));
  return by_registers({x}, lanes, [&](const Vecs& in) {
    const id::ID form = lanes == 4 ? id::x86_sse2_cvttps2dq : id::x86_avx_cvtt_ps2dq_256;
    return Vec{x.builder, x.builder->llvm().CreateIntrinsic(form, {}, {in[0].ir}), DType::I32, lanes};
  });
}

bool has_table_instructions(const Vec& x) {
  const Cpu& cpu = x.builder->cpu();
  return cpu.architecture == "x86_64" && cpu.vector_bytes == 64 && x.dtype == DType::F32;
}

Vec scale_instruction(const Vec& x, const Vec& n) {
  namespace id = llvm::Intrinsic;
  const auto [value, exponent] = unify<2>({x, n});
  auto& ir = x.builder->llvm();
  const int lanes = value.lanes <= 4 ? 4 : value.lanes <= 8 ? 8 : 16;
  return by_registers({value, exponent}, lanes, [&](const Vecs& in) {
    std::vector<llvm::Value*> arguments{in[0].ir, in[1].ir, in[0].ir,
                                        llvm::Constant::getAllOnesValue(ir.getIntNTy(std::max(lanes, 8)))};
    constexpr int kCurrentRounding = 4;
    if (lanes == 16) arguments.push_back(ir.getInt32(kCurrentRounding));
    return with_ir(in[0], ir.CreateIntrinsic(lanes == 4   ? id::x86_avx512_mask_scalef_ps_128
                                             : lanes == 8 ? id::x86_avx512_mask_scalef_ps_256
                                                          : id::x86_avx512_mask_scalef_ps_512,
                                             {}, arguments));
  });
}

Vec look_up_instruction(const RegisterTable& table, const Vec& index) {
  constexpr int kLanes = 16;
  auto& ir = index.builder->llvm();
  const auto from = [&](int first) {
    return llvm::ConstantDataVector::get(ir.getContext(), llvm::ArrayRef(&table[first], kLanes));
  };
  return by_registers({index}, kLanes, [&](const Vecs& in) {
    llvm::Value* entries = ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_vpermi2var_ps_512, {},
                                              {from(0), in[0].ir, from(kLanes)});
    return Vec{index.builder, entries, DType::F32, kLanes};
  });
}

Vec convert(const Vec& x, DType dtype) {
  expect(!is_half(x.dtype) && !is_half(dtype), "half types convert through their bits");
  if (x.dtype == dtype) return x;
  if (dtype == DType::Bool) return ~equal(x, 0);
  auto& ir = x.builder->llvm();
  llvm::Type* type = ir.type_of(dtype, x.lanes);
  const auto op = llvm::CastInst::getCastOpcode(x.ir, is_signed(x.dtype), type, is_signed(dtype));
  return {x.builder, ir.CreateCast(op, x.ir, type), dtype, x.lanes};
}

Vec convert_half_instruction(const Vec& x) {
  auto& ir = x.builder->llvm();
  const DType result = x.dtype == DType::F16 ? DType::F32 : DType::F16;
  llvm::Type* halves = x.lanes == 1 ? ir.getHalfTy() : llvm::FixedVectorType::get(ir.getHalfTy(), x.lanes);
  llvm::Type* type = ir.type_of(result, x.lanes);
  return {x.builder,
          result == DType::F32 ? ir.CreateFPExt(ir.CreateBitCast(x.ir, halves), type)
                               : ir.CreateBitCast(ir.CreateFPTrunc(x.ir, halves), type),
          result, x.lanes};
}

Vec bits_as(const Vec& x, DType dtype) {
  auto& ir = x.builder->llvm();
  const int lanes = x.lanes * size_of(x.dtype) / size_of(dtype);
  return {x.builder, ir.CreateBitCast(x.ir, ir.type_of(dtype, lanes)), dtype, lanes};
}

std::optional<double> known_constant(const Vec& x) {
  const auto* constant = llvm::dyn_cast<llvm::Constant>(x.ir);
  if (constant && x.lanes > 1) constant = constant->getSplatValue();
  if (const auto* real = llvm::dyn_cast_or_null<llvm::ConstantFP>(constant))
    return real->getValueAPF().convertToDouble();
  if (const auto* integer = llvm::dyn_cast_or_null<llvm::ConstantInt>(constant)) {
    return is_signed(x.dtype) ? static_cast<double>(integer->getSExtValue())
                              : static_cast<double>(integer->getZExtValue());
  }
  return std::nullopt;
}

bool is_known_not_positive(const Vec& x) {
  if (auto* joined = llvm::dyn_cast<llvm::ShuffleVectorInst>(x.ir))
    return is_known_not_positive(with_ir(x, joined->getOperand(0))) &&
           is_known_not_positive(with_ir(x, joined->getOperand(1)));
  auto* choice = llvm::dyn_cast<llvm::SelectInst>(x.ir);
  const auto* test = choice ? llvm::dyn_cast<llvm::FCmpInst>(choice->getCondition()) : nullptr;
  return test && test->getPredicate() == Predicate::FCMP_OLT &&
         test->getOperand(0) == choice->getTrueValue() && test->getOperand(1) == choice->getFalseValue() &&
         known_constant(with_ir(x, choice->getTrueValue())).value_or(1) <= 0;
}

Vec broadcast(const Vec& x, int lanes) {
  if (x.lanes == lanes) return x;
  expect(x.lanes == 1, "only a scalar is broadcast");
  return {x.builder, x.builder->llvm().CreateVectorSplat(lanes, x.ir), x.dtype, lanes};
}

Vec permute(const Vec& a, const Vec& b, const std::vector<int>& order) {
  if (order.size() == 1) return lane_of(order[0] < a.lanes ? a : b, order[0] % a.lanes);
  auto& ir = a.builder->llvm();
  const auto as_vector = [&](const Vec& x) { return x.lanes == 1 ? ir.CreateVectorSplat(1, x.ir) : x.ir; };
  return {a.builder, ir.CreateShuffleVector(as_vector(a), as_vector(b), order), a.dtype,
          static_cast<int>(order.size())};
}

Vec joined_vectors(const Vecs& parts) {
  if (parts.size() == 1) return parts[0];
  const Vec low = joined_vectors(part(parts, 0, parts.size() / 2));
  return permute(low, joined_vectors(part(parts, parts.size() / 2)), axis_range(0, 2 * low.lanes));
}

Vec lane_of(const Vec& x, int lane) {
  return x.lanes == 1 ? x : Vec{x.builder, x.builder->llvm().CreateExtractElement(x.ir, lane), x.dtype, 1};
}

Vec any(const Vec& mask) {
  return mask.lanes == 1 ? mask
                         : Vec{mask.builder, mask.builder->llvm().CreateOrReduce(mask.ir), DType::Bool, 1};
}

Vec count_trailing_zeros(const Vec& x) {
  auto& ir = x.builder->llvm();
  return {x.builder, ir.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, x.ir, ir.getTrue()), x.dtype, x.lanes};
}

Vec lanes_at(const Vecs& table, const Vec& places) {
  Vecs found = table;
  for (Vec& half : found)
    half.ir =
        places.builder->llvm().CreateIntrinsic(llvm::Intrinsic::x86_avx2_permps, {}, {half.ir, places.ir});
  return found.size() == 1 ? found[0] : select((places << 28) < 0, found[1], found[0]);
}

Vec count_first_true(const Vecs& masks) {
  VectorBuilder& builder = *masks[0].builder;
  auto& ir = builder.llvm();
  Vec all;
  for (int first = 0; const Vec& mask : masks) {
    const Vec bits{&builder,
                   ir.CreateZExt(ir.CreateBitCast(mask.ir, ir.getIntNTy(mask.lanes)), ir.getInt32Ty()),
                   DType::U32};
    all = all ? all | bits << first : bits;
    first += mask.lanes;
  }
  return convert(count_trailing_zeros(~all), DType::I64);
}

}  // namespace ingot::codegen
