// What the timing program needs of a contestant. Each has an adapter: a shared library that defines `load`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

struct Tensor {
  std::vector<int64_t> shape;
  std::size_t bytes = 0;
  void* data = nullptr;  // Aligned to 64 bytes, with room after it for kernels that read past the end.

  std::size_t count() const { return std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()); }
};

// An element of a tensor of strings.
struct Text {
  const char* data;
  std::size_t size;
};

struct Job {
  std::vector<std::string> arguments;  // The model's path, and whatever else the adapter asks for.
  std::vector<Tensor> inputs, outputs;
  int threads = 1;  // How many one call may use.

  // The tensor that a converted model calls i0, i1, ... or o0, o1, ..., perhaps with a suffix such as ":0".
  const Tensor& named(const std::string& name) const {
    return (name.at(0) == 'i' ? inputs : outputs).at(std::stoul(name.substr(1)));
  }
};

// A model with its buffers bound. Failures are exceptions.
class Runner {
 public:
  virtual ~Runner() = default;
  virtual void run() = 0;
  // For a runtime that keeps the outputs in buffers of its own. It is not timed.
  virtual void copy_outputs() {}
  // For a runtime that takes any batch: makes later calls compute only the first rows.
  virtual void use_rows(int64_t /*rows*/) {}
};

extern "C" void load(const Job& job, std::unique_ptr<Runner>& runner);
