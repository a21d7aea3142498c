#include "emit/loaded_object.h"

#include <llvm/ExecutionEngine/RuntimeDyld.h>
#include <llvm/ExecutionEngine/SectionMemoryManager.h>

#include "support/error.h"

namespace ingot {

struct LoadedObject::Linker {
  llvm::SectionMemoryManager memory;
  llvm::RuntimeDyld dyld{memory, memory};
};

LoadedObject::LoadedObject(const codegen::Object& object) : linker_(std::make_unique<Linker>()) {
  const auto file = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({object.bytes(), "ingot"}));
  linker_->dyld.loadObject(*file);
  linker_->dyld.resolveRelocations();
  std::string error = linker_->dyld.getErrorString().str();
  require(!linker_->dyld.hasError() && !linker_->memory.finalizeMemory(&error),
          "cannot load the compiled code: {}", error);
}

LoadedObject::~LoadedObject() = default;

void* LoadedObject::address_of(const std::string& name) const {
  void* address = linker_->dyld.getSymbolLocalAddress(name);
  expect(address != nullptr, "the object defines the function");
  return address;
}

}  // namespace ingot
