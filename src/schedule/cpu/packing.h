#pragma once

#include "schedule/cpu/plan.h"

namespace ingot::cpu {

// Gives a kernel's constants the form in which they are stored: a product's weights in panels, and large ones
// as narrow as they were in the model, with the expressions that widen them in registers.
class Packer {
 public:
  // For the kernels of all the plan's routines, which then share their weights.
  explicit Packer(Plan& plan);

  // `access` is how the factor reads its weights. Decoding them renumbers loops and expressions.
  void pack_factor(VectorKernel& kernel, Routine& routine, int load, const Strided& access, bool may_decode);
  // For the constants that pack_factor has left, such as tables, once it has seen all the routine's products.
  void store_others(VectorKernel& kernel, Routine& routine);

 private:
  // Weights [outer.., inner.., columns].
  struct Panels {
    Tensor view;
    int outer_rank;
    bool may_pad;
    const Encoding* encoding;
  };
  // Panels that hold all of a tensor, and the tensor's stride along each of their axes.
  struct Home {
    Panels panels;
    Extents strides;
  };
  struct Position {
    Dim outer, inner, column;
  };

  bool must_be_narrow() const { return static_cast<double>(wide_bytes_) > kMostWidenedBytes; }
  std::pair<Expr, bool> load_from(const Panels& panels, int64_t widest, const Position& at, Routine& routine);
  std::vector<int> read_from(const Panels& panels, const Position& at, VectorKernel& kernel, Routine& routine,
                             int load);
  const Home* home_of(const Tensor& tensor);
  void narrow_in_place(VectorKernel& kernel, Routine& routine, int load);

  Weights& weights_;
  // In a large model, the panels that hold a whole tensor serve all its readers.
  std::map<std::pair<Tensor::Origin, int64_t>, Home> homes_;
  int64_t wide_bytes_ = 0;  // Of all the program's constants.
};

// The loops of an access with the vector loop last.
Strided in_reading_order(const Strided& access, int vector_loop);
// The row-major position within those loops.
Dim address_within(const Kernel& kernel, const std::vector<int>& loops);

}  // namespace ingot::cpu
