#pragma once

#include "loops/program.h"

namespace ingot {

// How a batch is cut into parts that separate calls of net_run compute with the bits of one call: each part
// is a run of whole tiles, so every row takes the path that it would take anyway.
class BatchSplit {
 public:
  // Nothing, unless a part needs only its own stretch of each tensor that has the batch axis.
  static std::optional<BatchSplit> of(const loops::Program& program);

  const Dim& axis() const { return axis_; }
  bool cuts(const loops::Port& port) const { return port.type.rank() > 0 && port.type.shape[0] == axis_; }
  int64_t tile_rows() const { return tile_rows_; }
  // Where each part starts, and then where the last one ends. There is at least one.
  std::vector<int64_t> bounds(int64_t batch, int64_t workers) const;

 private:
  BatchSplit(Dim axis, int64_t tile_rows) : axis_(std::move(axis)), tile_rows_(tile_rows) {}

  Dim axis_;
  int64_t tile_rows_;
};

// The C definitions of net_task_count, net_scratch_bytes_parallel and net_run_parallel.
std::string make_parallel_functions(const loops::Program& program, const std::string& name);

}  // namespace ingot
