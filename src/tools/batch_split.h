#pragma once

#include "loops/program.h"

namespace ingot {

// Which tensors are cut when separate calls of net_run compute parts of a batch.
class BatchSplit {
 public:
  // Nothing, unless a part needs only its own stretch of each tensor that has the batch axis, and every
  // output has it.
  static std::optional<BatchSplit> of(const loops::Program& program);

  const Dim& axis() const { return axis_; }
  bool cuts(const loops::Port& port) const { return port.type.rank() > 0 && port.type.shape[0] == axis_; }
  const Dim& chunk_rows() const { return chunk_rows_; }

 private:
  BatchSplit(Dim axis, Dim chunk_rows) : axis_(std::move(axis)), chunk_rows_(std::move(chunk_rows)) {}

  Dim axis_;
  Dim chunk_rows_;
};

}  // namespace ingot
