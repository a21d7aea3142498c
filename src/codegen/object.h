#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "support/file.h"

namespace llvm {
class raw_pwrite_stream;
}

namespace ingot::codegen {

// An ELF object. Its weights are not held in memory, but made whenever they are needed.
class Object {
 public:
  using Sink = std::function<void(std::string_view)>;
  // Gives a section's bytes from first to last. Zeros at the end may be left out.
  using Contents = std::function<void(const Sink&)>;
  using ContentsBySection = std::map<std::string, Contents>;

  // Stands in the names of symbols until the object is complete, and can be hashed.
  static constexpr std::string_view kPendingFingerprint = "................";

  Object() = default;
  // `emit` writes the object with zeros in the sections that are listed, which have `zero_bytes` in all.
  Object(const std::function<void(llvm::raw_pwrite_stream&)>& emit, int64_t zero_bytes,
         const ContentsBySection& contents);

  // To a new file.
  void write(const File& file) const;
  // From then on, all of it is in memory.
  std::string_view bytes() const;
  // A hash of the code and the weights, in hexadecimal. Each exported function `f` is also exported as
  // `f_FINGERPRINT`, a name that no other model in a process can take over. It is free after either of the
  // above.
  const std::string& fingerprint() const;

  // Throws an InternalError if it needs any symbol from outside.
  void verify() const;
  // Its sections and exported symbols.
  std::string text() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ingot::codegen
