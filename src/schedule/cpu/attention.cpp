#include "schedule/cpu/attention.h"

#include <ranges>

#include "schedule/cpu/causal.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kMostQueries = 32;
constexpr int64_t kNarrowestLoneHead = 32;

class AttentionCutter {
 public:
  AttentionCutter(Routine& routine, const std::map<int, Traffic>& traffic)
      : routine_(routine), traffic_(traffic) {}

  void cut_all(Steps& steps) {
    for (size_t first = 0; first < steps.size(); ++first) {
      const std::vector<size_t> members =
          starts_scores(steps[first]) ? users_of_scores(steps, first) : std::vector<size_t>{};
      Steps chain;
      for (const size_t member : members) chain.push_back(steps[member]);
      const std::optional<CausalMask> mask = chain.empty() ? std::nullopt : CausalMask::of(chain);
      if (chain.empty() || !cut(chain)) continue;
      if (mask) chain = mask->skip_hidden_keys(std::get<Strips>(std::move(chain[0])), routine_);
      // What lies between them, as the projection of the values may, goes first.
      for (const size_t member : members | std::views::reverse)
        steps.erase(steps.begin() + static_cast<ptrdiff_t>(member));
      first = members.back() + 1 - members.size();
      steps.insert(steps.begin() + static_cast<ptrdiff_t>(first), chain.begin(), chain.end());
      first += chain.size() - 1;
    }
  }

 private:
  static bool is_long(const Dim& extent) { return extent.most() > 3 * kMostQueries; }

  bool starts_scores(const Step& step) const {
    const auto* kernel = std::get_if<Kernel>(&step);
    const auto is_weights = [&](int side) {
      return routine_.buffers[kernel->factor(side).buffer].constant.has_value();
    };
    return kernel && kernel->is_contraction() && !is_weights(0) && !is_weights(1) && kernel->parallel >= 2 &&
           is_long(kernel->extent(kernel->parallel - 2)) && is_long(kernel->extent(kernel->parallel - 1));
  }

  // Up to the next product. Empty unless the steps between them can all go first.
  static std::vector<size_t> users_of_scores(const Steps& steps, size_t first) {
    std::vector<size_t> members;
    std::set<int> touched, written;
    for (size_t i = first; i < std::min(steps.size(), first + kMostKernelsInStrips); ++i) {
      const auto* kernel = std::get_if<Kernel>(&steps[i]);
      if (!kernel) break;
      const auto is_written = [&](int buffer) { return written.contains(buffer); };
      if (i > first && std::ranges::none_of(buffers_read_by(steps[i]), is_written)) {
        const auto disturbs = [&](const Kernel::Store& store) { return touched.contains(store.buffer); };
        if (std::ranges::any_of(kernel->stores, disturbs)) break;
        continue;
      }
      members.push_back(i);
      if (i > first && kernel->is_contraction()) return members;
      for (const int buffer : buffers_of(steps[i])) touched.insert(buffer);
      for (const Kernel::Store& store : kernel->stores) written.insert(store.buffer);
    }
    return {};
  }

  std::optional<Chain> chain_along(Steps& steps, int loop) const {
    Chain chain(routine_, traffic_, std::get<Kernel>(steps[0]).extent(loop));
    for (Step& step : steps) {
      if (!chain.extend(step, loop)) return std::nullopt;
    }
    return chain.can_be_repeated() ? std::optional(chain) : std::nullopt;
  }

  // Leaves one step. Wide heads go one by one too, so that their keys and values stay in the cache.
  bool cut(Steps& steps, int depth = 0) {
    const Kernel& scores = std::get<Kernel>(steps[0]);
    const int queries = scores.parallel - 2;
    if (!chain_along(steps, queries)) return false;
    const bool cuts_heads = queries > 0 && scores.loop_count() > scores.parallel &&
                            scores.extent(scores.loop_count() - 1).least() >= kNarrowestLoneHead &&
                            chain_along(steps, 0);
    const int loop = cuts_heads ? 0 : queries;
    // The queries may come to fill the lanes.
    const Dim& extent = scores.extent(queries);
    const Dim vectors = ceil_div(equal_parts(extent, kMostQueries), kMachine.lanes);
    const Dim length = cuts_heads ? 1 : min(min(vectors * kMachine.lanes, kMostQueries), extent);
    const bool has_many_queries = extent == scores.extent(queries + 1) || extent.least() >= kMostQueries;
    const Chain chain = chain_along(steps, loop).value();
    Strips strips = chain.cut(steps, length, fmt::format("$part{}", depth));
    if (cuts_heads) cut(strips.body, depth + 1);
    if (!cuts_heads && has_many_queries) put_queries_innermost(strips, chain);
    steps = {std::move(strips)};
    return true;
  }

  // Then the softmax needs no sum across lanes, and the keys no transposed copy. Not if a bias for each pair
  // would have to be transposed instead.
  void put_queries_innermost(Strips& strips, const Chain& chain) const {
    bool has_pairs = false;
    for_each_kernel(strips.body, [&](Kernel& kernel) {
      const std::vector<bool> in_sum = kernel.inside_reduction();
      for (int i = 0; i < std::ssize(kernel.exprs); ++i) {
        const Expr& expr = kernel.exprs[i];
        has_pairs |= expr.kind == Expr::Kind::Load && !in_sum[i] && expr.index.mentions(strips.start);
      }
    });
    if (has_pairs) return;
    for_each_kernel(strips.body, [&](Kernel& kernel) {
      kernel.for_each_access([&](const Kernel::Access& access) {
        const auto& [buffer, dtype, address, position, load] = access;
        if (!strips.private_buffers.contains(buffer)) return;
        const int axis = chain.axis_of(buffer);
        const auto last = [&](const Shape& all) {
          return joined(part(all, 0, axis), part(all, axis + 1), Shape{all[axis]});
        };
        address = row_major_address(last(position), last(routine_.buffers[buffer].shape));
      });
    });
    for (const int buffer : strips.private_buffers) routine_.buffers[buffer].shape.clear();
    for (size_t step = 0; step < strips.body.size(); ++step) work_in_place(strips, step);
  }

  // Lets an elementwise step overwrite scores that it reads last, which halves their room in the cache.
  void work_in_place(Strips& strips, size_t step) const {
    const Kernel& kernel = std::get<Kernel>(strips.body[step]);
    const Kernel::Store& store = kernel.stores[0];
    const int target = store.buffer;
    const auto is_used_in = [&](int buffer, size_t first, size_t end) {
      return std::any_of(&strips.body[first], strips.body.data() + end, [&](const Step& other) {
        return std::ranges::count(buffers_of(other), buffer) > 0;
      });
    };
    const auto is_spent = [&](const Expr& load) {
      const auto is_elsewhere = [&](const Expr& other) {
        return other.buffer == load.buffer && other.index != store.address;
      };
      return strips.private_buffers.contains(load.buffer) && load.dtype == kernel.exprs[store.value].dtype &&
             routine_.buffers[load.buffer].bytes == routine_.buffers[target].bytes &&
             std::ranges::none_of(kernel.exprs, is_elsewhere) &&
             !is_used_in(load.buffer, step + 1, strips.body.size());
    };
    if (kernel.reduction || step + 1 == strips.body.size() || !strips.private_buffers.contains(target) ||
        traffic_.at(target).writers > 1)
      return;
    const auto spent = std::ranges::find_if(kernel.exprs, is_spent);
    if (spent == kernel.exprs.end()) return;
    const int source = spent->buffer;
    strips.private_buffers.erase(target);
    for_each_kernel(strips.body, [&](Kernel& user) {
      for (Expr& expr : user.exprs) expr.buffer = expr.buffer == target ? source : expr.buffer;
      for (Kernel::Store& own : user.stores) own.buffer = own.buffer == target ? source : own.buffer;
    });
  }

  Routine& routine_;
  const std::map<int, Traffic>& traffic_;
};

}  // namespace

void cut_attention(Steps& steps, Routine& routine, const std::map<int, Traffic>& traffic) {
  AttentionCutter(routine, traffic).cut_all(steps);
}

}  // namespace ingot::cpu
