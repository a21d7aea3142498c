#pragma once

#include <memory>
#include <string>

#include "codegen/module.h"

namespace ingot {

// An object mapped into this process.
class LoadedObject {
 public:
  explicit LoadedObject(const codegen::Object& object);
  ~LoadedObject();
  LoadedObject(const LoadedObject&) = delete;
  LoadedObject& operator=(const LoadedObject&) = delete;

  template <class Function>
  Function* function(const std::string& name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const std::string& name) const;

  struct Linker;
  std::unique_ptr<Linker> linker_;
};

}  // namespace ingot
