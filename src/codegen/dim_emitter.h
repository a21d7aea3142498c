#pragma once

#include <deque>
#include <unordered_map>

#include "codegen/vector_builder.h"

namespace ingot::codegen {

// Emits sizes and addresses. Each part of one is computed once, outside every loop that it does not depend
// on.
class DimEmitter {
 public:
  // If it `narrows`, what fits an int32 is computed as one, and emit() gives either type.
  explicit DimEmitter(VectorBuilder& builder, bool narrows = false)
      : builder_(builder), narrows_(narrows), levels_(1) {}

  // Gives a variable a value, scalar or vector, until the innermost open scope ends.
  void bind(const std::string& variable, const Vec& value) { levels_.back().variables[variable] = value; }
  // A fresh index variable with this value.
  Dim bind_index(const Vec& value, const Dim& extent);

  Vec emit(const Dim& dim);
  Vec emit(const Dim& dim, DType dtype) { return convert(emit(dim), dtype); }
  Pointer address(Pointer base, DType dtype, const Dim& offset);

  // VectorBuilder::loop, with the counter as an index variable.
  Vecs loop(const Dim& count, const Vecs& initial, const std::function<Vecs(const Dim&, const Vecs&)>& body);
  void loop(const Dim& count, const std::function<void(const Dim&)>& body);
  void when(const Vec& condition, const std::function<void()>& body);
  // Wraps any other control flow: what is emitted inside `body` is forgotten after it. `mark` lies just
  // before.
  void scope(llvm::BasicBlock* mark, const std::function<void()>& body);
  // Nothing that `body` needs is computed ahead of it, where it would hold a register meanwhile.
  void fenced(const std::function<void()>& body);

 private:
  struct Level {
    llvm::BasicBlock* mark = nullptr;  // Where its code goes while an inner level is open.
    std::unordered_map<std::string, Vec> variables;
    std::unordered_map<Dim, Vec> values;
    std::map<std::pair<const void*, DType>, std::unordered_map<Dim, Pointer>>
        pointers;  // By base, then step.
    Dim counter;   // Of its loop, if it has one.
    int stepping_pointers = 0;
  };

  DType type_of(const Dim& dim) const;
  size_t level_of(const Dim& dim) const;
  void at_level(size_t level, const std::function<void()>& body);
  Pointer advanced(Pointer base, DType dtype, const Dim& step, size_t level);
  Vec compute(const Dim& dim);
  Vec compute(const Atom& atom);

  VectorBuilder& builder_;
  bool narrows_;
  std::deque<Level> levels_;
  size_t fence_ = 0;  // The outermost level that takes code.
  int indices_ = 0;
};

}  // namespace ingot::codegen
