// Top-k of long rows, by a heap of the k best positions so far with the worst at its root: n log k steps, in
// the memory of the result.
#include "codegen/kernel.h"

namespace ingot::codegen {
namespace {

class Heap {
 public:
  Heap(VectorBuilder& builder, Pointer keys, DType key_type, Pointer positions)
      : builder_(builder), keys_(keys), key_type_(key_type), positions_(positions) {}

  Vec at(const Arg& slot) const {
    return convert(builder_.load(builder_.advance(positions_, DType::I32, slot), DType::I32), DType::I64);
  }
  void put(const Vec& slot, const Vec& position) const {
    builder_.store(builder_.advance(positions_, DType::I32, slot), convert(position, DType::I32));
  }

  // Whether position a comes after b in the result.
  Vec worse(const Vec& a, const Vec& b) const {
    const Vecs keys{key(a), key(b)};
    const Vecs tests{equal(keys[0], keys[1]), a > b, keys[0] < keys[1]};
    return select(tests[0], tests[1], tests[2]);
  }

  // Puts `position` into the vacant slot, or as far below it as it belongs, in a heap of `size` slots.
  void sink(const Vec& position, const Vec& vacant, const Vec& size) const {
    const auto descend = [&](const Vecs& now) {
      const Vec left = now[0] * 2 + 1;
      const Vec right = lesser(left + 1, size - 1);
      const Vecs children{at(right), at(left)};
      const Vec child = select(worse(children[0], children[1]), right, left);
      const Vec found = at(child);
      const Vec lower = worse(found, position);
      put(now[0], found);
      return Vecs{select(lower, child, now[0]), lower};
    };
    const Vecs end = builder_.loop_while(
        {vacant, builder_.integer(1, DType::Bool)},
        [&](const Vecs& now) { return now[1] & (now[0] * 2 + 1 < size); }, descend);
    put(end[0], position);
  }

 private:
  Vec key(const Vec& position) const {
    return builder_.load(builder_.advance(keys_, key_type_, position), key_type_);
  }

  VectorBuilder& builder_;
  Pointer keys_;
  DType key_type_;
  Pointer positions_;
};

}  // namespace

void emit_selection(const plan::Selection& selection, VectorBuilder& builder, DimEmitter& dims,
                    const std::vector<Pointer>& buffers) {
  dims.loop(selection.rows * min(selection.k, 1), [&](const Dim& row) {
    const Pointer keys = dims.address(buffers[selection.keys], selection.key_type, row * selection.length);
    const Heap heap(builder, keys, selection.key_type,
                    dims.address(buffers[selection.positions], DType::I32, row * selection.k));
    const Vec k = dims.emit(selection.k);
    const Vec root = builder.integer(0);
    builder.loop(k, [&](const Vec& i) {
      const Vec slot = k - 1 - i;
      heap.sink(slot, slot, k);
    });
    builder.loop(dims.emit(selection.length - selection.k), [&](const Vec& i) {
      const Vec position = k + i;
      builder.when(heap.worse(heap.at(root), position), [&] { heap.sink(position, root, k); });
    });
    builder.loop(k - 1, [&](const Vec& i) {
      const Vec end = k - 1 - i;
      const Vec displaced = heap.at(end);
      heap.put(end, heap.at(root));
      heap.sink(displaced, root, end);
    });
  });
}

}  // namespace ingot::codegen
