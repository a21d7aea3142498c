// The operations of vector_builder.h that quantised layers need.
#include <llvm/IR/IntrinsicsX86.h>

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

}  // namespace

Vec dot_bytes(const Vec& sums, const Vec& a, const Vec& b) {
  namespace id = llvm::Intrinsic;
  const Cpu& cpu = sums.builder->cpu();
  if (cpu.architecture != "x86_64" || sums.lanes < 4) {
    Vec total = sums;
    for (int byte = 0; byte < 4; ++byte)
      total = mul_add((a >> 8 * byte) & 255, (b << (24 - 8 * byte)) >> 24, total);
    return total;
  }
  const int width = std::countr_zero(static_cast<unsigned>(sums.lanes / 4));
  if (cpu.has_byte_dot) {
    constexpr id::ID kDots[] = {id::x86_avx512_vpdpbusd_128, id::x86_avx512_vpdpbusd_256,
                                id::x86_avx512_vpdpbusd_512};
    return call_intrinsic(kDots[width], {sums, a, b}, DType::I32);
  }
  // pmaddubsw would saturate, so the even and the odd bytes are widened and multiplied in pairs.
  constexpr id::ID kPairs[] = {id::x86_sse2_pmadd_wd, id::x86_avx2_pmadd_wd, id::x86_avx512_pmaddw_d_512};
  const Vec x = bits_as(a, DType::U16);
  const Vec y = bits_as(b, DType::I16);
  const Vec even = call_intrinsic(kPairs[width], {x & 255, (y << 8) >> 8}, DType::I32);
  const Vec odd = call_intrinsic(kPairs[width], {x >> 8, y >> 8}, DType::I32);
  return sums + (even + odd);
}

}  // namespace ingot::codegen
