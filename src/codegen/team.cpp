#include "codegen/team.h"

#include "schedule/cpu/threads.h"

namespace ingot::codegen {
namespace {

constexpr int kFractionBits = 16;
constexpr int64_t kWhole = 1 << kFractionBits;
// A task that is done takes over the pieces of slower ones.
constexpr int64_t kMostPiecesOfTask = 16;
const std::vector<int64_t> kLoneTeam{0, 0, 1, 0, INT64_MAX, 0};

// After these come the tasks' counts of pieces taken, each in a cache line of its own.
enum JobField { kFunction, kJobWords, kTasks, kPiecesOfTask };

Pointer count_of_pieces_taken(VectorBuilder& builder, Pointer job, const Vec& task) {
  return builder.advance(job, DType::U8, (task + 1) * kMachine.cache_line);
}

Pointer word(VectorBuilder& builder, Pointer words, int position) {
  return builder.advance(words, DType::I64, position);
}

}  // namespace

Pointer lone_team(VectorBuilder& builder) {
  return builder.table(Tensor::from_integers(DType::I64, {kTeamFields}, kLoneTeam));
}

Pointer team_with(VectorBuilder& builder, const std::map<TeamField, llvm::Value*>& changes) {
  std::vector<llvm::Value*> words;
  for (const int64_t value : kLoneTeam) words.push_back(builder.integer(value).ir);
  for (const auto& [field, value] : changes) words[field] = value;
  return stacked_words(builder, words);
}

Vec field_of(VectorBuilder& builder, Pointer team, TeamField field) {
  return builder.load(word(builder, team, field), DType::I64);
}

Vec share_of(const Vec& count, const Vec& bound) { return (count * bound) >> kFractionBits; }

Pointer stacked_words(VectorBuilder& builder, const std::vector<llvm::Value*>& values) {
  const Pointer words = builder.stack_bytes(8 * std::ssize(values));
  for (int i = 0; i < std::ssize(values); ++i) builder.store_pointer(word(builder, words, i), {values[i]});
  return words;
}

// It starts with its own pieces, whose data may still be in its cache from the step before.
llvm::Function* Teamwork::define_task() {
  return module_.define(
      {"task", Slot::Void, {Slot::Pointer, Slot::I64}, baseline_}, [&](VectorBuilder& builder) {
        const Pointer job = builder.pointer_argument(0);
        const Vec task = builder.argument(1);
        const Vec tasks = builder.load(word(builder, job, kTasks), DType::I64);
        const Vec each = builder.load(word(builder, job, kPiecesOfTask), DType::I64);
        const auto start_of = [&](const Vec& piece) {
          return (piece * kWhole + tasks * each - 1) / (tasks * each);
        };
        builder.loop(tasks, [&](const Vec& turn) {
          const Vec owner = select(task + turn < tasks, task + turn, task + turn - tasks);
          const auto take = [&] {
            return Vecs{builder.increment_shared(count_of_pieces_taken(builder, job, owner))};
          };
          builder.loop_while(
              take(), [&](const Vecs& taken) { return taken[0] < each; },
              [&](const Vecs& taken) {
                const Vec piece = owner * each + taken[0];
                builder.call_procedure(builder.load_pointer(job, kFunction),
                                       {builder.load_pointer(job, kJobWords).ir, start_of(piece).ir,
                                        start_of(piece + 1).ir, task.ir});
                return take();
              });
        });
        builder.finish();
      });
}

// It takes the team, the function, its words and the work.
llvm::Function* Teamwork::define_dealer() {
  const FunctionSpec spec{
      "deal", Slot::Void, {Slot::Pointer, Slot::Pointer, Slot::Pointer, Slot::I64}, baseline_};
  return module_.define(spec, [&](VectorBuilder& builder) {
    const Pointer team = builder.pointer_argument(0);
    const Vec work = builder.argument(3);
    const Vec tasks = lesser(field_of(builder, team, kWorkers), work / least_task_work_);
    const Pointer job = builder.stack_bytes((cpu::kMostTasks + 1) * kMachine.cache_line);
    builder.store_pointer(word(builder, job, kFunction), builder.pointer_argument(1));
    builder.store_pointer(word(builder, job, kJobWords), builder.pointer_argument(2));
    builder.store(word(builder, job, kTasks), tasks);
    builder.store(word(builder, job, kPiecesOfTask),
                  lesser(work / (tasks * ((least_task_work_ + 1) / 2)), kMostPiecesOfTask));
    builder.loop(tasks, [&](const Vec& task) {
      builder.store(count_of_pieces_taken(builder, job, task), builder.integer(0));
    });
    builder.call_procedure(
        builder.load_pointer(team, kExecutor),
        {builder.load_pointer(team, kContext).ir, tasks.ir, address_of(define_task()).ir, job.ir});
    builder.finish();
  });
}

void Teamwork::share(VectorBuilder& builder, Pointer team, llvm::Function* function, Pointer words,
                     const Vec& work) {
  if (!dealer_) dealer_ = define_dealer();
  const Vec zero = builder.integer(0);
  builder.branch(
      (field_of(builder, team, kWorkers) > 1) & (work >= 2 * least_task_work_),
      [&] { return builder.call(dealer_, {team.ir, address_of(function).ir, words.ir, work.ir}), Vecs{}; },
      [&] {
        return builder.call(function, {words.ir, zero.ir, builder.integer(kWhole).ir, zero.ir}), Vecs{};
      });
}

Stretch::Stretch(VectorBuilder& builder, DimEmitter& dims, const Shape& rounds)
    : dims_(dims), inner_(rounds.size()) {
  if (rounds.empty()) return;
  Vec all = builder.integer(1);
  for (size_t depth = rounds.size(); depth-- > 0;) {
    inner_[depth] = greater(all, 1);
    all = all * greater(dims.emit(rounds[depth]), 0);
  }
  begin_ = share_of(all, builder.argument(kFrom));
  end_ = share_of(all, builder.argument(kTo));
}

void Stretch::loop(const Dim& before, const Dim& count, const std::function<void(const Dim&)>& body) {
  if (depth_ == inner_.size()) return dims_.loop(count, body);
  const Vec inner = inner_[depth_];
  const Vec skipped = dims_.emit(before);
  const Vec begin = begin_;
  const Vec end = end_;
  const Vec first = greater(begin / inner - skipped, 0);
  const Vec rounds = lesser((end + inner - 1) / inner - skipped, dims_.emit(count)) - first;
  ++depth_;
  dims_.loop(dims_.bind_index(greater(rounds, 0), count + 1), [&](const Dim& round) {
    const Vec own = first + dims_.emit(round);
    begin_ = greater(begin - (skipped + own) * inner, 0);
    end_ = lesser(end - (skipped + own) * inner, inner);
    body(count.most() > 1 ? dims_.bind_index(own, count) : 0);
  });
  --depth_;
  begin_ = begin;
  end_ = end;
}

}  // namespace ingot::codegen
