#include "codegen/nonzeros.h"

#include <llvm/IR/IntrinsicsX86.h>

#include "codegen/llvm_builder.h"

namespace ingot::codegen {

Nonzeros find_nonzeros(VectorBuilder& builder, Pointer floats, int64_t length) {
  const int lanes = builder.cpu().has_masks ? builder.cpu().vector_bytes / 4 : 1;
  const Pointer positions = builder.stack_bytes(4 * (length + lanes));
  // Every position is written, and those of zeros are overwritten, so nothing branches on the data.
  const auto append = [&](const Vec& count, const Vec& first, int used) {
    const Vec wanted =
        ~equal(builder.load(builder.advance(floats, DType::F32, first), DType::F32, {lanes, used}), 0);
    Vec found = convert(first, DType::I32) + builder.ramp(DType::I32, lanes);
    Vec added = wanted;
    if (lanes > 1) {
      auto& ir = builder.llvm();
      found.ir = ir.CreateIntrinsic(llvm::Intrinsic::x86_avx512_mask_compress, {found.ir->getType()},
                                    {found.ir, found.ir, wanted.ir});
      added = pop_count({&builder, ir.CreateBitCast(wanted.ir, ir.getInt16Ty()), DType::U16});
    }
    builder.store(builder.advance(positions, DType::I32, count), found, {lanes});
    return count + convert(added, DType::I64);
  };
  Vec count =
      builder.loop(builder.integer(length / lanes), {builder.integer(0)},
                   [&](const Vec& i, const Vecs& now) { return Vecs{append(now[0], i * lanes, lanes)}; })[0];
  const auto left = static_cast<int>(length % lanes);
  if (left > 0) count = append(count, builder.integer(length - left), left);
  return {positions, count};
}

Vec nonzero_bits(VectorBuilder& builder, Pointer floats, int64_t count) {
  const Vec wanted = ~equal(builder.load(floats, DType::F32, {64, static_cast<int>(count)}), 0);
  return {&builder, builder.llvm().CreateBitCast(wanted.ir, builder.llvm().getInt64Ty()), DType::I64};
}

}  // namespace ingot::codegen
