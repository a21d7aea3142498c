#pragma once

#include <map>

#include "codegen/team.h"
#include "schedule/cpu/plan.h"

namespace ingot::codegen {

// Kernels take dense tensors, so net_run_strided passes the others through scratch. Where rows are
// independent it does that chunk by chunk, and the copies stay in the first-level cache.
class Staging {
 public:
  Staging(Module& module, const cpu::Plan& plan, const Cpu& baseline);

  // The bodies of net_scratch_bytes_strided and net_run_strided, for sizes that are valid. `run` takes a
  // RunArgument each.
  Vec scratch_bytes(DimEmitter& dims) const;
  Vec run(VectorBuilder& builder, DimEmitter& dims, llvm::Function* run);

  // Runs `body` with these rows staged, if the call has strides.
  void around_chunk(VectorBuilder& builder, Pointer team, const Vec& first, const Vec& rows,
                    const std::function<void()>& body);

 private:
  enum class Phase { Enter, Leave };
  struct Port {
    const Type* type;
    bool is_output, goes_by_chunks;
  };

  // Of each port's copy in scratch, and then of their end.
  Vecs offsets(DimEmitter& dims) const;
  // Without rows, it moves the ports that do not go by chunks.
  void move_ports(VectorBuilder& builder, DimEmitter& dims, Pointer words, Phase phase, const Vec& first,
                  const Vec& rows);
  llvm::Function* chunk_mover(Phase phase);
  llvm::Function* tensor_mover(int64_t element_bytes, Phase phase, bool is_output);

  Module& module_;
  const cpu::Plan& plan_;
  const Cpu& baseline_;
  std::vector<Port> ports_;  // The inputs and then the outputs.
  std::map<Phase, llvm::Function*> chunk_movers_;
  std::map<std::tuple<int64_t, Phase, bool>, llvm::Function*> tensor_movers_;
};

}  // namespace ingot::codegen
