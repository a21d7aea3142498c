#include "codegen/weight_blocks.h"

#include <set>

#include "abi/interface.h"
#include "target/machine.h"

namespace ingot::codegen {

WeightBlocks::WeightBlocks(Module& module, const cpu::Plan& plan, bool shared) {
  if (plan.weights_file) {
    address_of_file_ = module.zeroed_global(8);
    return;
  }
  const Weights& weights = plan.weights;
  if (!shared || weights.bytes() == 0) {
    blocks_[0] = {module.weights(weights.bytes(), weights), 0};
    return;
  }
  constexpr int64_t kSmallestSharedTensor = 4096;
  std::set<int64_t> cuts{0, weights.bytes()};
  for (const auto& [start, end] : weights.tensors_of_at_least(kSmallestSharedTensor))
    cuts.insert({start, end});
  const auto all = std::make_shared<std::vector<std::byte>>(weights.bytes());
  weights.write(all->data());
  for (auto cut = cuts.begin(); *cut != weights.bytes(); ++cut) {
    const int64_t start = *cut / kMachine.cache_line * kMachine.cache_line;
    blocks_[*cut] = {module.shared_weights(all, {all->data() + start, all->data() + *std::next(cut)}), start};
  }
}

std::pair<Pointer, int64_t> WeightBlocks::find(VectorBuilder& builder, int64_t offset) const {
  if (address_of_file_.ir)
    return {builder.load_pointer(address_of_file_, 0), sizeof(WeightsFile::Header) + offset};
  const Block& block = std::prev(blocks_.upper_bound(offset))->second;
  return {block.memory, offset - block.start};
}

void WeightBlocks::emit_attach(VectorBuilder& builder, const WeightsFile& file) const {
  const Pointer data = builder.pointer_argument(0);
  const Vecs refused{builder.integer(abi::kNoWeights, DType::I32)};
  const auto attach = [&] {
    Vec is_own = builder.integer(1, DType::Bool);
    for (int i = 0; const uint64_t word : file.header)
      is_own = is_own & equal(builder.load(builder.advance(data, DType::I64, i++), DType::I64),
                              static_cast<int64_t>(word));
    builder.when(is_own, [&] { builder.store_pointer(address_of_file_, data); });
    return Vecs{select(is_own, int{abi::kDone}, refused[0])};
  };
  builder.finish(
      builder.branch(equal(builder.argument(1), file.bytes()), attach, [&] { return Vecs(refused); })[0].ir);
}

Vec WeightBlocks::are_attached(VectorBuilder& builder) const {
  return ~equal(builder.load(address_of_file_, DType::I64), 0);
}

}  // namespace ingot::codegen
