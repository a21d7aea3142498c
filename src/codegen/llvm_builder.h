#pragma once

#include <llvm/IR/IRBuilder.h>

#include <map>

#include "codegen/vector_builder.h"

namespace ingot::codegen {

struct VectorBuilder::Llvm : llvm::IRBuilder<> {
  explicit Llvm(llvm::Function* owner)
      : IRBuilder(llvm::BasicBlock::Create(owner->getContext(), "", owner)), function(owner) {}

  // As held in registers, where a bool is one bit.
  llvm::Type* type_of(DType dtype, int lanes = 1) {
    llvm::Type* element = dtype == DType::F32   ? getFloatTy()
                          : dtype == DType::F64 ? getDoubleTy()
                                                : getIntNTy(dtype == DType::Bool ? 1 : bits_of(dtype));
    return lanes == 1 ? element : llvm::FixedVectorType::get(element, lanes);
  }
  llvm::BasicBlock* new_block() { return llvm::BasicBlock::Create(getContext(), "", function); }

  // A pointer that a loop which is still open advances in each round.
  struct Stepping {
    llvm::PHINode* pointer;
    llvm::Value* start;
    int64_t bytes;
  };

  llvm::Function* function;
  std::map<llvm::Value*, std::vector<Stepping>> stepping;  // By the loop's counter.
};

}  // namespace ingot::codegen
