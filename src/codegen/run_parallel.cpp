#include "codegen/run_parallel.h"

#include "codegen/exports.h"

namespace ingot::codegen {
namespace {

enum { kExecutorArgument = kRunTeam + 1, kContextArgument };

// Of the parts of the batch that a task has run, the one whose failure comes first.
enum OutcomeField { kRank, kReturned, kCheck, kRow, kOutcomeFields };

Pointer outcome_field(VectorBuilder& builder, Pointer outcomes, const Vec& task, OutcomeField field) {
  return builder.advance(outcomes, DType::I64, task * int{kOutcomeFields} + int{field});
}

Dim chunk_count(const loops::Chunking& chunking) { return ceil_div(chunking.axis, max(chunking.rows, 1)); }

}  // namespace

std::vector<llvm::Value*> run_arguments(VectorBuilder& builder, Pointer team) {
  std::vector<llvm::Value*> arguments(kRunArgumentCount, team.ir);
  for (int i = 0; i < kRunTeam; ++i) arguments[i] = builder.pointer_argument(i).ir;
  return arguments;
}

// Chunks are the better parts, as their tasks meet only once, unless they would leave most workers idle.
ParallelRun::ParallelRun(const cpu::Plan& plan, const cpu::Threading& threading, VectorBuilder& builder,
                         DimEmitter& dims, const Vec& workers)
    : plan_(plan), threading_(threading), builder_(builder), dims_(dims) {
  const Vec most = greater(bits_as(lesser(bits_as(workers, DType::U64), cpu::kMostTasks), DType::I64), 1);
  Vec work = builder.integer(threading_.least_task_work);
  for (const Dim& one : threading.greatest_works) work = greater(work, dims.emit(one));
  const Vec in_steps = lesser(work / threading_.least_task_work, most);
  const Vec in_batch = lesser(dims.emit(plan.chunks_do_all() ? chunk_count(*plan.chunking) : 1), most);
  splits_batch_ = (in_batch > 1) & (in_steps <= in_batch * 2);
  tasks_ = select(splits_batch_, in_batch, in_steps);
}

Vec ParallelRun::scratch_bytes() const {
  const Vec first = dims_.emit(threading_.first_bytes);
  return first + (tasks_ - 1) * select(splits_batch_, first, dims_.emit(threading_.own_bytes));
}

// A shared function that runs some chunks. Its words are those of `run`, with the outcomes for the team.
llvm::Function* ParallelRun::define_part(Module& module, const Cpu& baseline, llvm::Function* run) const {
  return module.define({"part", Slot::Void, kSharedSlots, baseline}, [&](VectorBuilder& builder) {
    const auto given = [&](int position) {
      return builder.load_pointer(builder.pointer_argument(kWords), position);
    };
    DimEmitter dims(builder);
    bind_axes(plan_, given(kRunDims), builder, dims);
    const Vec task = builder.argument(kTask);
    const Pointer scratch =
        builder.advance(given(kRunScratch), DType::U8, task * dims.emit(threading_.first_bytes));
    const auto row_at = [&](SharedArgument bound) {
      return share_of(dims.emit(chunk_count(*plan_.chunking)), builder.argument(bound)) *
             dims.emit(plan_.chunking->rows);
    };
    const Vec first = row_at(kFrom);
    const Vec end = row_at(kTo);
    builder.when(first < end, [&] {
      const Pointer team = team_with(builder, {{kFirstRowOfTeam, first.ir}, {kEndRowOfTeam, end.ir}});
      const Vec status = builder.call(run, {given(kRunDims).ir, given(kRunInputs).ir, given(kRunOutputs).ir,
                                            given(kRunState).ir, scratch.ir, team.ir});
      const auto recorded = [&](int slot) {
        return plan_.checks.empty() ? builder.integer(0)
                                    : builder.load(builder.advance(scratch, DType::I64, slot), DType::I64);
      };
      const Vec rank = (recorded(0) << 32) + builder.argument(kFrom);
      const auto field = [&](OutcomeField which) {
        return outcome_field(builder, given(kRunTeam), task, which);
      };
      builder.when(rank < builder.load(field(kRank), DType::I64), [&] {
        builder.store(field(kRank), rank);
        builder.store(field(kReturned), convert(status, DType::I64));
        builder.store(field(kCheck), recorded(0));
        builder.store(field(kRow), recorded(1));
      });
    });
    builder.finish();
  });
}

// Leaves the record that one thread would, and gives its status.
Vec ParallelRun::first_outcome(Pointer outcomes) const {
  const auto field = [&](const Vec& task, OutcomeField which) {
    return builder_.load(outcome_field(builder_, outcomes, task, which), DType::I64);
  };
  const Vec first = builder_.loop(tasks_, {builder_.integer(0)}, [&](const Vec& task, const Vecs& best) {
    return Vecs{select(field(task, kRank) < field(best[0], kRank), task, best[0])};
  })[0];
  if (!plan_.checks.empty()) {
    const Pointer record = builder_.pointer_argument(kRunScratch);
    builder_.store(record, field(first, kCheck));
    builder_.store(builder_.advance(record, DType::I64, 1), field(first, kRow));
  }
  return convert(field(first, kReturned), DType::I32);
}

Vec ParallelRun::run(Module& module, const Cpu& baseline, Teamwork& teamwork, llvm::Function* run) const {
  const Pointer team = team_with(builder_, {{kExecutor, builder_.pointer_argument(kExecutorArgument).ir},
                                            {kContext, builder_.pointer_argument(kContextArgument).ir},
                                            {kWorkers, tasks_.ir}});
  const auto by_steps = [&] { return Vecs{builder_.call(run, run_arguments(builder_, team))}; };
  if (!plan_.chunks_do_all()) return by_steps()[0];
  const auto by_chunks = [&] {
    const Pointer outcomes = builder_.stack_bytes(8 * cpu::kMostTasks * kOutcomeFields);
    builder_.loop(tasks_, [&](const Vec& task) {
      builder_.store(outcome_field(builder_, outcomes, task, kRank), builder_.integer(INT64_MAX));
    });
    // Each part repeats what needs no row, so then they are few.
    const int64_t work =
        threading_.least_task_work * (plan_.chunking->before.steps.empty() ? cpu::kMostTasks : 1);
    teamwork.share(builder_, team, define_part(module, baseline, run),
                   stacked_words(builder_, run_arguments(builder_, outcomes)), tasks_ * work);
    return Vecs{first_outcome(outcomes)};
  };
  return builder_.branch(splits_batch_, by_chunks, by_steps)[0];
}

}  // namespace ingot::codegen
