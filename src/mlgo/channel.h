#pragma once

#include "mlgo/tensor_spec.h"

namespace ingot::mlgo {

// What clang sends first, for each module.
struct Header {
  Layout features;
  TensorSpec advice;
};

// Our end of LLVM's interactive channel.
class Advisor {
 public:
  virtual ~Advisor() = default;

  virtual void start_module(const Header& header) = 0;
  virtual void start_context(const std::string& name) = 0;
  virtual int64_t decide(std::string_view observation) = 0;
};

// Reads clang's stream, which may come in pieces of any size.
class ChannelReader {
 public:
  explicit ChannelReader(Advisor& advisor) : advisor_(advisor) {}

  // Returns the replies. Throws an Error if the stream breaks the protocol.
  std::string take(std::string_view bytes);

 private:
  void take_line(std::string_view line);

  Advisor& advisor_;
  std::string pending_;
  size_t observation_bytes_ = 0;
  bool has_header_ = false, has_context_ = false, awaits_observation_ = false;
};

}  // namespace ingot::mlgo
