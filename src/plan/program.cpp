#include "plan/program.h"

#include <ranges>

namespace ingot::plan {
namespace {

template <class List>
std::vector<List*> inner_lists(auto& step) {
  if (auto* choice = std::get_if<Choice>(&step)) return {&choice->if_true, &choice->if_false};
  if (auto* loop = std::get_if<Repetition>(&step)) return {&loop->body};
  if (auto* strips = std::get_if<Strips>(&step)) return {&strips->body};
  return {};
}

void print(const Steps& steps, const std::string& indent, std::string& text) {
  for (const Step& step : steps) {
    if (const auto* kernel = std::get_if<Kernel>(&step)) {
      const std::string lines = fmt::format("# {}\n{}", kernel->origin, kernel->text());
      for (const auto line : std::views::split(lines, '\n')) {
        if (!line.empty()) text += indent + std::string(line.begin(), line.end()) + '\n';
      }
    } else if (const auto* top = std::get_if<Selection>(&step)) {
      text += fmt::format("{}b{} = top {} of {} rows of {} in b{}\n", indent, top->positions, top->k,
                          top->rows, top->length, top->keys);
    } else if (const auto* choice = std::get_if<Choice>(&step)) {
      print(choice->if_true, indent + "  ", text += fmt::format("{}if b{}:\n", indent, choice->condition));
      print(choice->if_false, indent + "  ", text += indent + "else:\n");
    } else if (const auto* strips = std::get_if<Strips>(&step)) {
      print(strips->body, indent + "  ",
            text += fmt::format("{}for each strip of {} in {}:\n", indent, strips->length, strips->extent));
    } else {
      const auto& loop = std::get<Repetition>(step);
      print(loop.body, indent + "  ", text += fmt::format("{}while b{}:\n", indent, loop.condition));
    }
  }
}

void print(const Routine& routine, std::string_view title, std::string& text) {
  constexpr std::string_view kKinds[] = {"input", "output", "state", "scratch", "weights"};
  if (routine.steps.empty()) return;
  text += fmt::format("{}, with {} bytes of scratch:\n", title, routine.scratch_bytes);
  for (size_t i = 0; i < routine.buffers.size(); ++i) {
    const Buffer& buffer = routine.buffers[i];
    if (buffer.constant) continue;
    const bool is_port = buffer.kind == Buffer::Kind::Input || buffer.kind == Buffer::Kind::Output;
    text += fmt::format("  b{}: {} {}\n", i, kKinds[static_cast<int>(buffer.kind)],
                        is_port ? std::to_string(buffer.port) : "at " + buffer.offset.text());
  }
  print(routine.steps, "  ", text);
}

}  // namespace

std::vector<const Routine*> Program::routines() const {
  std::vector<const Routine*> all{&once};
  if (tiling) all.push_back(&tiling->single);
  if (tiling && tiling->full) all.push_back(&*tiling->full);
  return all;
}

bool Program::any_kernel(const std::function<bool(const Kernel&)>& test) const {
  bool found = false;
  for (const Routine* routine : routines()) {
    for_each_step(routine->steps, [&](const Step& step) {
      found |= std::holds_alternative<Kernel>(step) && test(std::get<Kernel>(step));
    });
  }
  return found;
}

std::vector<const Steps*> lists_in(const Step& step) { return inner_lists<const Steps>(step); }

void for_each_step(const Steps& steps, const std::function<void(const Step&)>& visit) {
  for (const Step& step : steps) {
    visit(step);
    for (const Steps* inner : lists_in(step)) for_each_step(*inner, visit);
  }
}

void for_each_list(Steps& steps, const std::function<void(Steps&, int)>& visit, int depth) {
  for (Step& step : steps) {
    for (Steps* inner : inner_lists<Steps>(step))
      for_each_list(*inner, visit, depth + (std::holds_alternative<Repetition>(step) ? 1 : 0));
  }
  visit(steps, depth);
}

void for_each_kernel(Steps& steps, const std::function<void(Kernel&)>& visit) {
  for_each_list(steps, [&](Steps& list, int) {
    for (Step& step : list) {
      if (auto* kernel = std::get_if<Kernel>(&step)) visit(*kernel);
    }
  });
}

std::vector<int> buffers_read_by(const Step& step) {
  if (const auto* top = std::get_if<Selection>(&step)) return {top->keys};
  if (const auto* choice = std::get_if<Choice>(&step)) return {choice->condition};
  if (const auto* loop = std::get_if<Repetition>(&step)) return {loop->condition};
  if (std::holds_alternative<Strips>(step)) return {};
  std::vector<int> buffers;
  for (const Expr& expr : std::get<Kernel>(step).exprs) {
    if (expr.kind == Expr::Kind::Load) buffers.push_back(expr.buffer);
  }
  return buffers;
}

std::vector<int> buffers_of(const Step& step) {
  std::vector<int> buffers = buffers_read_by(step);
  if (const auto* top = std::get_if<Selection>(&step)) buffers.push_back(top->positions);
  if (const auto* kernel = std::get_if<Kernel>(&step)) {
    for (const Kernel::Store& store : kernel->stores) buffers.push_back(store.buffer);
  }
  return buffers;
}

std::set<int> buffers_in(const Steps& steps) {
  std::set<int> buffers;
  for_each_step(steps, [&](const Step& step) {
    for (const int buffer : buffers_of(step)) buffers.insert(buffer);
  });
  return buffers;
}

std::string to_string(const Program& program) {
  std::string text =
      fmt::format("{} bytes of weights, {} of state\n", program.weights.bytes(), program.state_bytes);
  if (const auto& tiling = program.tiling) {
    if (tiling->full)
      print(*tiling->full, fmt::format("up to {} rows of {}", tiling->rows, tiling->axis), text);
    print(tiling->single, fmt::format("one row of {}", tiling->axis), text);
  }
  print(program.once, "once", text);
  return text;
}

}  // namespace ingot::plan
