// The arithmetic of quantised layers: byte_dots.h, and three operations of vector_builder.h.
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/PatternMatch.h>

#include "codegen/byte_dots.h"
#include "codegen/llvm_builder.h"

namespace ingot::codegen {
namespace {

// For one whose result fills as many bytes as its first argument.
Vec call_intrinsic(llvm::Intrinsic::ID id, const Vecs& arguments, DType result) {
  std::vector<llvm::Value*> values;
  for (const Vec& argument : arguments) values.push_back(argument.ir);
  const Vec& first = arguments[0];
  return {first.builder, first.builder->llvm().CreateIntrinsic(id, {}, values), result,
          first.lanes * size_of(first.dtype) / size_of(result)};
}

// Which of the 128, 256 and 512-bit forms of an instruction gives these int32 lanes.
int form_for(const Vec& sums) { return std::countr_zero(static_cast<unsigned>(sums.lanes / 4)); }

// pmaddwd: each int32 lane is the sum of two products of int16.
Vec dot_halves(const Vec& sums, const Vec& a, const Vec& b) {
  namespace id = llvm::Intrinsic;
  constexpr id::ID kForms[] = {id::x86_sse2_pmadd_wd, id::x86_avx2_pmadd_wd, id::x86_avx512_pmaddw_d_512};
  return sums + call_intrinsic(kForms[form_for(sums)], {a, b}, DType::I32);
}

Vec dot_signed_bytes(Vec sums, const Vec& a, const Vec& b) {
  llvm::Value* left = bits_as(a, DType::I8).ir;
  sums.ir = sums.builder->llvm().CreateIntrinsic(llvm::Intrinsic::aarch64_neon_sdot,
                                                 {sums.ir->getType(), left->getType()},
                                                 {sums.ir, left, bits_as(b, DType::I8).ir});
  return sums;
}

// pmaddubsw: each int16 lane is the sum of two products of bytes, saturated.
Vec dot_pairs(const Vec& a, const Vec& b) {
  namespace id = llvm::Intrinsic;
  constexpr id::ID kForms[] = {id::x86_ssse3_pmadd_ub_sw_128, id::x86_avx2_pmadd_ub_sw,
                               id::x86_avx512_pmaddubs_w_512};
  return call_intrinsic(kForms[form_for(a)], {bits_as(a, DType::U8), bits_as(b, DType::I8)}, DType::I16);
}

Vec add_pairs(const Vec& sums, const Vec& pairs) {
  return dot_halves(sums, pairs, broadcast(pairs.like(1), pairs.lanes));
}

// As dot_bytes, if the first two products of each lane have a sum that fits int16, and so have the last two.
Vec dot_small_bytes(const Vec& sums, const Vec& a, const Vec& b) {
  return sums.lanes < 4 ? dot_bytes(sums, a, b) : add_pairs(sums, dot_pairs(a, b));
}

// Whether an activation of the tile is too large for the weights that it meets.
Vec has_risky_activations(const cpu::VectorKernel& kernel, TileEvaluator& tile) {
  const std::vector<int>& factors = kernel.term().operands;
  const loops::LoopSet rows = tile.dependence(factors[0]) & ~tile.dependence(factors[2]);
  Vec risky_bits;
  for (const Cell& word : tile.cells(tile.dependence(factors[2]), Cell(kernel.loops.size()))) {
    Vec bits;
    for (const Cell& cell : tile.cells(rows, word))
      bits = bits ? bits | tile.value(factors[0], cell) : tile.value(factors[0], cell);
    bits = bits & tile.value(factors[2], word);
    risky_bits = risky_bits ? risky_bits | bits : bits;
  }
  return ~equal(risky_bits, 0);
}

Vec has_risky_weights(const cpu::VectorKernel& kernel, TileEvaluator& tile) {
  Vec risky;
  for (const Cell& cell : tile.cells(loops::LoopSet{1} << kernel.vector_loop, Cell(kernel.loops.size()))) {
    const Vec own = tile.value(kernel.term().operands[2], cell);
    risky = risky ? risky | own : own;
  }
  return any(~equal(risky, 0));
}

// Or else LLVM would keep what was loaded as a scalar, and broadcast it with an instruction of its own.
void forget_loads(VectorBuilder& builder) {
  auto& ir = builder.llvm();
  ir.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(ir.getVoidTy(), false), "", "~{memory}", true));
}

}  // namespace

Vec mul_add_high(Vec a, Vec b, Vec c, const Vec& after) {
  const int lanes = std::max({a.lanes, b.lanes, c.lanes});
  for (Vec* operand : {&a, &b, &c}) *operand = broadcast(*operand, lanes);
  const auto with_upper_half = [&](const Vec& lower) {
    return after ? bits_as(lower, DType::I64) | (convert(after, DType::I64) << 32)
                 : bits_as(lower, DType::I64);
  };
  if (a.builder->cpu().architecture != "x86_64" || a.lanes < 4) {
    const Vec addend = with_upper_half(convert(bits_as(c, DType::U32), DType::I64));
    return convert((convert(a, DType::I64) * convert(b, DType::I64) + addend) >> 32, DType::I32);
  }
  // pmuldq multiplies the even lanes, so the odd ones take a second turn.
  std::vector<int> odd_lanes;
  std::vector<int> upper_halves;
  for (int lane = 0; lane < a.lanes; ++lane) {
    odd_lanes.push_back(lane | 1);
    upper_halves.push_back((lane | 1) + lane % 2 * a.lanes);
  }
  const auto of_even = [](const Vec& x) { return (bits_as(x, DType::I64) << 32) >> 32; };
  const auto of_odd = [&](const Vec& x) { return of_even(permute(x, x, odd_lanes)); };
  const Vec addends = bits_as(c, DType::U64);
  const Vec even = of_even(a) * of_even(b) + with_upper_half(addends & int64_t{UINT32_MAX});
  const Vec odd = of_odd(a) * of_odd(b) + with_upper_half(addends >> 32);
  return permute(bits_as(even, DType::I32), bits_as(odd, DType::I32), upper_halves);
}

Vec to_bytes(const Vec& x) {
  using namespace llvm::PatternMatch;  // NOLINT(google-build-using-namespace)
  namespace id = llvm::Intrinsic;
  constexpr int kLanes = 16;
  Vec unclamped = x;
  if (x.dtype != DType::I32 || x.lanes != 4 * kLanes || x.builder->cpu().vector_bytes != 4 * kLanes ||
      !match(x.ir, m_c_SMax(m_c_SMin(m_Value(unclamped.ir), m_SpecificInt(UINT8_MAX)), m_Zero())))
    return convert(x, DType::U8);
  const auto halves = [&](int first) {
    const auto part = [&](int i) {
      return permute(unclamped, unclamped, axis_range(i * kLanes, (i + 1) * kLanes));
    };
    return call_intrinsic(id::x86_avx512_packssdw_512, {part(first), part(first + 1)}, DType::I16);
  };
  // Packing keeps to each 128 bits, which leaves the words transposed.
  const Vec words = call_intrinsic(id::x86_avx512_packuswb_512, {halves(0), halves(2)}, DType::U8);
  std::vector<int> order(kLanes);
  for (int word = 0; word < kLanes; ++word) order[word] = word % 4 * 4 + word / 4;
  return bits_as(permute(bits_as(words, DType::I32), bits_as(words, DType::I32), order), DType::U8);
}

Vec dot_bytes(const Vec& sums, const Vec& a, const Vec& b) {
  namespace id = llvm::Intrinsic;
  const Cpu& cpu = sums.builder->cpu();
  if (cpu.architecture == "aarch64" && cpu.has_byte_dot && sums.lanes == 4) {
    // sdot takes two signed factors. What the first loses by that is the same for all rows.
    const Vec signs = broadcast(sums.like_integer(static_cast<int32_t>(0x80808080)), sums.lanes);
    return dot_signed_bytes(sums, a ^ signs, b) -
           dot_signed_bytes(broadcast(sums.like(0), sums.lanes), signs, b);
  }
  if (cpu.architecture != "x86_64" || sums.lanes < 4) {
    Vec total = sums;
    for (int byte = 0; byte < 4; ++byte)
      total = mul_add((a >> 8 * byte) & 255, (b << (24 - 8 * byte)) >> 24, total);
    return total;
  }
  if (cpu.has_byte_dot) {
    constexpr id::ID kForms[] = {id::x86_avx512_vpdpbusd_128, id::x86_avx512_vpdpbusd_256,
                                 id::x86_avx512_vpdpbusd_512};
    return call_intrinsic(kForms[form_for(sums)], {sums, a, b}, DType::I32);
  }
  // pmaddubsw could saturate, so the even and the odd bytes are widened and multiplied in pairs.
  const Vec x = bits_as(a, DType::U16);
  const Vec y = bits_as(b, DType::I16);
  return dot_halves(dot_halves(sums, x & 255, (y << 8) >> 8), x >> 8, y >> 8);
}

Vec dot_two_words(const Vec& sums, const Vecs& first, const Vecs& second) {
  if (sums.lanes < 4) return dot_bytes(dot_bytes(sums, first[0], first[1]), second[0], second[1]);
  return add_pairs(sums, dot_pairs(first[0], first[1]) + dot_pairs(second[0], second[1]));
}

Vecs with_fastest_byte_dot(const cpu::VectorKernel& kernel, TileEvaluator& tile, DimEmitter& dims,
                           VectorBuilder& builder, bool joins, const std::function<Vecs(ByteDot)>& round) {
  if (!builder.cpu().pairs_bytes()) return round(dot_bytes);
  const ByteDot safe = kernel.small_bytes ? dot_small_bytes : dot_bytes;
  const ByteDot quick = joins ? nullptr : dot_small_bytes;
  if (kernel.term().operands.size() < 3) return round(joins ? quick : safe);
  if (quick == safe) return round(safe);

  Vec may_saturate;
  tile.scope(
      [&] { may_saturate = joins ? has_risky_weights(kernel, tile) : has_risky_activations(kernel, tile); });
  forget_loads(builder);
  llvm::BasicBlock* before = builder.mark();
  const auto round_with = [&](ByteDot dot) {
    Vecs totals;
    dims.scope(before, [&] { tile.scope([&] { totals = round(dot); }); });
    return totals;
  };
  return builder.branch(~may_saturate, [&] { return round_with(quick); }, [&] { return round_with(safe); });
}

}  // namespace ingot::codegen
