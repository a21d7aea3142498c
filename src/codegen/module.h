#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "codegen/object.h"
#include "codegen/vector_builder.h"

namespace ingot {
class Weights;
}

namespace ingot::codegen {

enum class Slot { Void, Pointer, I32, I64 };

struct FunctionSpec {
  std::string name;
  Slot result;
  std::vector<Slot> parameters;
  const Cpu& cpu;
  bool exported = false;
  bool hoists_invariants = false;  // Out of loops.
};

// A collection of functions and data that becomes one position-independent object.
class Module {
 public:
  Module(const std::string& triple, bool reproducible);
  ~Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  // The body must end with VectorBuilder::finish.
  llvm::Function* define(const FunctionSpec& spec, const std::function<void(VectorBuilder&)>& body);

  // One of src/procedures/, which takes a pointer to its arrays.
  llvm::Function* procedure(const std::string& symbol, const Cpu& cpu);

  // Writable and zero at first.
  Pointer zeroed_global(int64_t bytes);
  // Read-only and 64-byte aligned; each has a name of its own. LLVM sees only its size. `fill` writes the
  // contents over zeros.
  Pointer weights(int64_t bytes, const std::function<void(std::byte*)>& fill, const std::string& name);
  // Likewise, but they are packed only as the object is written. Zeros fill the rest.
  Pointer weights(int64_t bytes, const Weights& contents, const std::string& name = "weights");
  // Likewise, in a COMDAT group named by its contents, so that a linker keeps one copy for all objects.
  // `owner` keeps the contents alive.
  Pointer shared_weights(std::shared_ptr<const void> owner, std::span<const std::byte> contents);

  // So that a program may link several copies of the object.
  void make_exports_weak();

  std::string llvm_ir() const;
  // Throws an InternalError.
  void verify() const;
  // `show` is told how many functions are done, and of how many.
  Object compile(const std::function<void(size_t, size_t)>& show = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ingot::codegen
