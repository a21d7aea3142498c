#include "codegen/codegen.h"

#include "codegen/amx.h"
#include "codegen/exports.h"
#include "codegen/failures.h"
#include "codegen/next_chunk.h"
#include "codegen/routine.h"
#include "codegen/run_parallel.h"
#include "codegen/staging.h"

namespace ingot::codegen {
namespace {

using enum abi::Status;

// The number of the best of these levels that this x86 processor has, counting from 1, or -1 if it has none.
Vec detect_level(const std::vector<const Cpu*>& cpus, VectorBuilder& builder) {
  constexpr uint32_t kSavesVectorState = 1U << 27;
  const Vec zero = builder.integer(0, DType::U32);
  const Vec highest_leaf = builder.x86_cpuid(0)[0];
  const Vec basic = builder.x86_cpuid(1)[2];
  const std::array<Vec, 4> structured = builder.x86_cpuid(7);
  const Vec extended = builder.x86_cpuid(0x80000001)[2];
  const Vec xcr0 = builder.branch(
      equal(basic & int64_t{kSavesVectorState}, 0), [&] { return Vecs{zero}; },
      [&] { return Vecs{builder.x86_xcr0()}; })[0];
  const auto leaf7 = [&](int word) { return select(highest_leaf >= 7, structured[word], zero); };
  const Vecs found{basic, leaf7(1), leaf7(2), leaf7(3), extended, xcr0};
  Vec level = builder.integer(-1, DType::I32);
  for (int i = 0; i < std::ssize(cpus); ++i) {
    const X86Features& needs = cpus[i]->needs;
    const std::array<int64_t, 6> wanted{needs.leaf1_ecx, needs.leaf7_ebx,     needs.leaf7_ecx,
                                        needs.leaf7_edx, needs.extended1_ecx, needs.xcr0};
    Vec missing = zero;
    for (size_t word = 0; word < wanted.size(); ++word) missing = missing | (~found[word] & wanted[word]);
    level = select(equal(missing, 0), i + 1, level);
  }
  return level;
}

// The second level has dot products. See Linux's Documentation/arch/arm64/cpu-feature-registers.rst.
Vec detect_arm_level(VectorBuilder& builder) {
  constexpr int kDotProductField = 44;
  return convert(((builder.arm_features() >> kDotProductField) & 15) > 0, DType::I32) + 1;
}

class Interface {
 public:
  Interface(Module& module, const cpu::Plan& plan, const cpu::Schedule& schedule,
            const CodegenOptions& options)
      : program_(plan),
        schedule_(schedule),
        options_(options),
        module_(module),
        teamwork_(module, *schedule.target.baseline, schedule.threading.least_task_work),
        staging_(module, plan, *schedule.target.baseline),
        weights_(module, plan, options.shares_weights),
        functions_(schedule.functions.size()) {}

  std::vector<const loops::Step*> run() {
    if (options_.profile) define_counters();
    define_state_functions();
    define_size_functions();
    define_enable_amx();
    define_run();
    define_run_parallel();
    define_run_strided();
    if (const auto& file = program_.weights_file)
      export_function(abi::kAttachWeights,
                      [&](VectorBuilder& builder) { weights_.emit_attach(builder, *file); });
    export_function(abi::kFailedCheck,
                    [&](VectorBuilder& builder) { emit_failed_check(builder, program_.checks); });
    export_function(abi::kManifest, [&](VectorBuilder& builder) {
      builder.finish(text_constant(builder, options_.manifest).ir);
    });
    return counted_;
  }

 private:
  void export_function(const auto& function, const std::function<void(VectorBuilder&)>& body) {
    module_.define(exported(function, options_.name, *schedule_.target.baseline), body);
  }

  void define_counters() {
    int64_t steps = 0;
    for (const loops::Routine* routine : program_.routines())
      loops::for_each_step(routine->steps, [&](const loops::Step&) { ++steps; });
    counters_ = module_.zeroed_global(16 * steps + 1);
    export_function(abi::kCounters, [&](VectorBuilder& builder) { builder.finish(counters_.ir); });
  }

  // It stays in the object, since a state may be set up before a file of weights is attached.
  Pointer initial_state(VectorBuilder& builder, size_t number) {
    if (const Tensor& initial = program_.state[number].initial; program_.weights_file) {
      const auto fill = [&initial](std::byte* memory) {
        std::copy_n(initial.dense().data(), initial.bytes(), memory);
      };
      return module_.weights(initial.bytes(), fill, fmt::format("state{}", number));
    }
    const auto [block, offset] = weights_.find(builder, program_.initial_state[number]);
    return builder.advance(block, DType::U8, offset);
  }

  void define_state_functions() {
    export_function(abi::kStateBytes, [&](VectorBuilder& builder) {
      builder.finish(builder.integer(program_.state_bytes).ir);
    });
    export_function(abi::kInitState, [&](VectorBuilder& builder) {
      for (size_t number = 0; number < program_.state.size(); ++number) {
        const loops::Program::StateSlot& slot = program_.state[number];
        const Pointer from = initial_state(builder, number);
        const Pointer to = builder.advance(builder.pointer_argument(0), DType::U8, slot.offset);
        builder.loop(builder.integer(slot.initial.bytes()), [&](const Vec& i) {
          const Vec byte = builder.load(builder.advance(from, DType::U8, i), DType::U8);
          builder.store(builder.advance(to, DType::U8, i), byte);
        });
        if (slot.seeded) builder.store(to, builder.argument(1));
      }
      builder.finish();
    });
  }

  // Returns what `body` gives if the sizes in argument 0 are valid, or else `otherwise`.
  void finish_if_valid(VectorBuilder& builder, const Vec& otherwise,
                       const std::function<Vec(DimEmitter&)>& body) const {
    DimEmitter dims(builder);
    bind_axes(program_, builder.pointer_argument(0), builder, dims);
    const Vec valid = sizes_are_valid(program_, program_.scratch_bytes, builder, dims);
    builder.finish(
        builder.branch(valid, [&] { return Vecs{body(dims)}; }, [&] { return Vecs{otherwise}; })[0].ir);
  }

  void define_size_functions() {
    export_function(abi::kScratchBytes, [&](VectorBuilder& builder) {
      finish_if_valid(builder, builder.integer(0),
                      [&](DimEmitter& dims) { return dims.emit(program_.scratch_bytes); });
    });
    export_function(abi::kOutputShape, [&](VectorBuilder& builder) {
      finish_with_shape(builder, 1, [](DimEmitter&, const Dim& size) { return upper_limits({size})[0]; });
    });
    if (!program_.has_measured_outputs()) return;
    export_function(abi::kResultShape, [&](VectorBuilder& builder) {
      finish_with_shape(builder, 2, [&](DimEmitter& dims, const Dim& size) {
        bind_measured(program_, size, builder.pointer_argument(1), builder, dims);
        return max(size, 0);
      });
    });
  }

  // The output's index is argument `first`, and the array for its shape the next.
  void finish_with_shape(VectorBuilder& builder, int first,
                         const std::function<Dim(DimEmitter&, const Dim&)>& reported) const {
    const Vec invalid = builder.integer(kInvalidSizes, DType::I32);
    finish_if_valid(builder, invalid, [&](DimEmitter& dims) {
      const Vec index = builder.argument(first, DType::U64);
      for (int64_t output = 0; output < std::ssize(program_.outputs); ++output) {
        Vecs sizes;
        for (const Dim& size : program_.outputs[output].type.shape)
          sizes.push_back(dims.emit(reported(dims, size)));
        builder.when(equal(index, output), [&] {
          for (int axis = 0; axis < std::ssize(sizes); ++axis)
            builder.store(builder.advance(builder.pointer_argument(first + 1), DType::I64, axis),
                          sizes[axis]);
        });
      }
      return select(index < int64_t{std::ssize(program_.outputs)}, kDone, invalid);
    });
  }

  // It takes the arguments of net_run and a team, with sizes that are known to be valid.
  llvm::Function* define_level(size_t level) {
    RoutineEmitter routines(module_, teamwork_, program_, schedule_, level, weights_, counters_, functions_);
    const FunctionSpec spec{fmt::format("run.{}", schedule_.target.cpus[level]->name), Slot::I32,
                            std::vector<Slot>(kRunArgumentCount, Slot::Pointer), *schedule_.target.baseline};
    llvm::Function* function = module_.define(spec, [&](VectorBuilder& builder) {
      const auto argument = [&](int position) { return builder.pointer_argument(position).ir; };
      std::optional<FailureRecord> failures;
      if (!program_.checks.empty()) failures.emplace(builder);
      const Pointer queue = builder.stack_bytes(kQueueBytes);
      const Pointer status = failures ? failures->status() : builder.stack_bytes(4);
      std::map<const loops::Routine*, llvm::Function*> defined;
      const auto call = [&](const loops::Routine& routine, const Vec& first, const Vec& rows) {
        if (routine.steps.empty()) return Vecs{};
        if (schedule_.next_chunk && &routine == program_.full_chunks()) {
          DimEmitter dims(builder);
          bind_axes(program_, {argument(kRunDims)}, builder, dims);
          // Threads cannot share the queue, and a staged chunk has no neighbour in memory.
          const auto of_team = [&](TeamField field) {
            return field_of(builder, {argument(kRunTeam)}, field);
          };
          const Vec is_alone = equal(of_team(kWorkers), 1) & equal(of_team(kStridedCall), 0);
          enqueue_chunk(*schedule_.next_chunk, *program_.chunking, builder, dims, queue,
                        {argument(kRunInputs)}, {argument(kRunOutputs)},
                        select(is_alone, first + rows, dims.emit(program_.chunking->axis)));
        }
        llvm::Function*& steps = defined[&routine];
        if (!steps) steps = routines.define(routine);
        builder.call(steps,
                     {argument(kRunInputs), argument(kRunOutputs), argument(kRunScratch), first.ir, rows.ir,
                      argument(kRunDims), argument(kRunState), status.ir, queue.ir, argument(kRunTeam)});
        return Vecs{};
      };
      const Vec no_rows = builder.integer(0);
      if (const auto& chunking = program_.chunking) {
        call(chunking->before, no_rows, no_rows);
        const auto run_rows = [&](const Vec& first, const Vec& rows) {
          const auto single = [&] { return call(chunking->single, first, rows); };
          const auto full = [&] { return call(*chunking->full, first, rows); };
          staging_.around_chunk(builder, {argument(kRunTeam)}, first, rows,
                                [&] { chunking->full ? builder.branch(rows > 1, full, single) : single(); });
        };
        walk_batch(*chunking, builder, [&](const Vec& first, const Vec& rows) {
          run_rows(first, rows);
          if (failures) failures->note(first, rows);
        });
        if (failures) failures->find_row(run_rows);
      }
      call(program_.once, no_rows, no_rows);
      if (failures) failures->note(no_rows, no_rows);
      builder.finish((failures ? failures->finish({argument(kRunScratch)}, program_.bound_checks)
                               : builder.integer(kDone, DType::I32))
                         .ir);
    });
    counted_ = routines.counted();
    return function;
  }

  void walk_batch(const loops::Chunking& chunking, VectorBuilder& builder,
                  const FailureRecord::RunRows& run) const {
    DimEmitter dims(builder);
    bind_axes(program_, builder.pointer_argument(kRunDims), builder, dims);
    const Pointer team = builder.pointer_argument(kRunTeam);
    const Vec end = lesser(dims.emit(chunking.axis), field_of(builder, team, kEndRowOfTeam));
    const Vec most_rows = dims.emit(chunking.rows);
    builder.loop_while(
        {field_of(builder, team, kFirstRowOfTeam)}, [&](const Vecs& first) { return first[0] < end; },
        [&](const Vecs& first) {
          const Vec rows = lesser(end - first[0], most_rows);
          run(first[0], rows);
          return Vecs{first[0] + rows};
        });
  }

  void define_enable_amx() {
    const Cpu* best = schedule_.target.cpus.back();
    if (best->has_amx) amx_granted_ = module_.zeroed_global(4);
    export_function(abi::kEnableAmx, [&](VectorBuilder& builder) {
      if (!best->has_amx) return builder.finish(builder.integer(0, DType::I32).ir);
      builder.when(detect_level({best}, builder) > 0, [&] {
        builder.when(request_amx(builder),
                     [&] { builder.store_shared(amx_granted_, builder.integer(1, DType::I32)); });
      });
      builder.finish(builder.load_shared(amx_granted_, DType::I32).ir);
    });
  }

  Vec level_to_run(VectorBuilder& builder) {
    const std::vector<const Cpu*>& cpus = schedule_.target.cpus;
    if (!cpus.back()->has_amx) return best_level(cpus, builder);
    const Vec otherwise = best_level({cpus.begin(), cpus.end() - 1}, builder);
    return select(builder.load_shared(amx_granted_, DType::I32) > 0, int64_t{std::ssize(cpus)}, otherwise);
  }

  // cpuid takes microseconds in a virtual machine, so its answer is kept.
  Vec best_level(const std::vector<const Cpu*>& cpus, VectorBuilder& builder) {
    if (cpus.back() == schedule_.target.baseline) return builder.integer(1, DType::I32);
    if (!detected_level_.ir) detected_level_ = module_.zeroed_global(4);
    const Vec cached = builder.load_shared(detected_level_, DType::I32);
    const auto detect = [&] {
      const Vec level =
          cpus[0]->architecture == "aarch64" ? detect_arm_level(builder) : detect_level(cpus, builder);
      builder.store_shared(detected_level_, level);
      return Vecs{level};
    };
    return builder.branch(equal(cached, 0), detect, [&] { return Vecs{cached}; })[0];
  }

  // Gives what `body` does for the level to run, counted from 1, or the status that tells why there is none.
  Vec with_level(VectorBuilder& builder, const std::function<Vec(const Vec&)>& body) {
    Vec level = level_to_run(builder);
    Vec status = builder.integer(kUnsupportedCpu, DType::I32);
    if (program_.weights_file) {
      const Vec has_weights = weights_.are_attached(builder);
      level = select(has_weights, level, -1);
      status = select(has_weights, status, int{kNoWeights});
    }
    return builder.branch(level > 0, [&] { return Vecs{body(level)}; }, [&] { return Vecs{status}; })[0];
  }

  Vec run_level(VectorBuilder& builder, const Vec& level, Pointer team, int from = 0) {
    const auto own = [&] { return Vecs{builder.call(levels_[from], run_arguments(builder, team))}; };
    if (from + 1 == std::ssize(levels_)) return own()[0];
    return builder.branch(equal(level, from + 1), own,
                          [&] { return Vecs{run_level(builder, level, team, from + 1)}; })[0];
  }

  void define_run() {
    for (size_t level = 0; level < schedule_.target.cpus.size(); ++level)
      levels_.push_back(define_level(level));
    export_function(abi::kRun, [&](VectorBuilder& builder) {
      finish_if_valid(builder, builder.integer(kInvalidSizes, DType::I32), [&](DimEmitter&) {
        return with_level(builder,
                          [&](const Vec& level) { return run_level(builder, level, lone_team(builder)); });
      });
    });
    const FunctionSpec spec{"run", Slot::I32, std::vector<Slot>(kRunArgumentCount, Slot::Pointer),
                            *schedule_.target.baseline};
    run_with_team_ = module_.define(spec, [&](VectorBuilder& builder) {
      builder.finish(run_level(builder, level_to_run(builder), builder.pointer_argument(kRunTeam)).ir);
    });
  }

  void define_run_parallel() {
    const auto parallel = [&](VectorBuilder& builder, DimEmitter& dims, int workers) {
      return ParallelRun(program_, schedule_.threading, builder, dims, builder.argument(workers));
    };
    export_function(abi::kTaskCount, [&](VectorBuilder& builder) {
      finish_if_valid(builder, builder.integer(1),
                      [&](DimEmitter& dims) { return parallel(builder, dims, 1).task_count(); });
    });
    export_function(abi::kScratchBytesParallel, [&](VectorBuilder& builder) {
      finish_if_valid(builder, builder.integer(0),
                      [&](DimEmitter& dims) { return parallel(builder, dims, 1).scratch_bytes(); });
    });
    export_function(abi::kRunParallel, [&](VectorBuilder& builder) {
      finish_if_valid(builder, builder.integer(kInvalidSizes, DType::I32), [&](DimEmitter& dims) {
        return with_level(builder, [&](const Vec&) {
          return parallel(builder, dims, kRunTeam)
              .run(module_, *schedule_.target.baseline, teamwork_, run_with_team_);
        });
      });
    });
  }

  void define_run_strided() {
    export_function(abi::kScratchBytesStrided, [&](VectorBuilder& builder) {
      finish_if_valid(builder, builder.integer(0),
                      [&](DimEmitter& dims) { return staging_.scratch_bytes(dims); });
    });
    export_function(abi::kRunStrided, [&](VectorBuilder& builder) {
      finish_if_valid(builder, builder.integer(kInvalidSizes, DType::I32), [&](DimEmitter& dims) {
        return with_level(builder, [&](const Vec&) { return staging_.run(builder, dims, run_with_team_); });
      });
    });
  }

  const cpu::Plan& program_;
  const cpu::Schedule& schedule_;
  const CodegenOptions& options_;
  Module& module_;
  Teamwork teamwork_;
  Staging staging_;
  WeightBlocks weights_;
  Pointer counters_;
  Pointer detected_level_;
  Pointer amx_granted_;  // Apart from the detected level, so that a first run cannot overwrite it.
  std::vector<llvm::Function*> functions_, levels_;
  llvm::Function* run_with_team_ = nullptr;  // At the best level.
  std::vector<const loops::Step*> counted_;
};

}  // namespace

std::vector<const loops::Step*> generate(Module& module, const cpu::Plan& plan, const cpu::Schedule& schedule,
                                         const CodegenOptions& options) {
  return Interface(module, plan, schedule, options).run();
}

}  // namespace ingot::codegen
