#pragma once

#include <cstdint>
#include <functional>

namespace ingot {

// While one lives, it bounds the tensors that this thread makes and the work of folding, so that a small file
// cannot ask for all of memory or for hours.
class Allowance {
 public:
  // The limit is asked for again whenever it is reached, so it may grow.
  explicit Allowance(std::function<int64_t()> bytes);
  ~Allowance();
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;

  // Throws an Error, and spends nothing, if that is too much. An element counts as at least four bytes.
  static void spend(int64_t elements, int element_bytes = 0);

  // While one lives, nothing is charged.
  class Exemption {
   public:
    Exemption();
    ~Exemption();
    Exemption(const Exemption&) = delete;
    Exemption& operator=(const Exemption&) = delete;

   private:
    Allowance* suspended_;
  };

 private:
  std::function<int64_t()> ask_;
  int64_t limit_ = 0, spent_ = 0;
  Allowance* outer_;
};

}  // namespace ingot
