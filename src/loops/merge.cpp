#include "loops/merge.h"

#include <map>
#include <set>

namespace ingot::loops {
namespace {

// How many steps a kernel may move up past.
constexpr int kLongestMove = 8;
// These bound LLVM's time, which grows faster than a kernel's length.
constexpr size_t kMostMergedExprs = 640;
constexpr int kMostMergedMaths = 12;
// Kernels that share no values gain only a call, and lose the chance to share their code.
constexpr size_t kMostUnrelatedExprs = 96;

bool intersect(const std::set<int>& a, const std::set<int>& b) {
  return std::ranges::any_of(a, [&](int buffer) { return b.contains(buffer); });
}

// A scatter of one update for the whole kernel writes no address twice. Along an axis of size 1, many
// updates have one position too, but their loops are then missing from the address.
void relax_update(Kernel& kernel) {
  if (kernel.mode != Kernel::Mode::Update) return;
  const Dim& address = kernel.stores[0].address;
  for (int loop = 0; loop < kernel.loop_count(); ++loop) {
    if (kernel.extent(loop).most() > 1 && !address.mentions(kernel.name(loop))) return;
  }
  if (kernel.lookup_loops(address, kernel.dependences()) == 0) kernel.mode = Kernel::Mode::Plain;
}

// A step, and the kernels that have joined it.
class KernelGroup {
 public:
  explicit KernelGroup(Step step) : step_(std::move(step)) {
    note_buffers(step_);
    for (const Steps* inner : lists_in(step_))
      for_each_step(*inner, [&](const Step& each) { note_buffers(each); });
  }

  Step release() { return std::move(step_); }

  bool must_precede(const KernelGroup& later) const {
    return intersect(later.read_, written_) || intersect(later.written_, read_) ||
           intersect(later.written_, written_);
  }

  bool absorb(const KernelGroup& later) {
    auto* own = std::get_if<Kernel>(&step_);
    const auto* other = std::get_if<Kernel>(&later.step_);
    if (!own || !other || !is_legal(*own, *other) || !pays(*own, *other, later)) return false;
    append(*own, *other);
    note_buffers(later.step_);
    return true;
  }

 private:
  void note_buffers(const Step& step) {
    const std::vector<int> read = buffers_read_by(step);
    read_.insert(read.begin(), read.end());
    for (const int buffer : part(buffers_of(step), read.size())) written_.insert(buffer);
  }

  // Each kernel numbers its lookups from 0, so an address that has one equals no other kernel's.
  static bool same_element(const Kernel& kernel, const Dim& own, const Dim& other) {
    return own == other && !kernel.looks_up(own);
  }

  static const Kernel::Store* store_to(const Kernel& kernel, int buffer, const Dim& address) {
    const auto found = std::ranges::find_if(kernel.stores, [&](const Kernel::Store& store) {
      return store.buffer == buffer && same_element(kernel, store.address, address);
    });
    return found == kernel.stores.end() ? nullptr : &*found;
  }

  // No position may depend on another. Plain stores to one buffer are pieces of a concatenation, and apart.
  bool is_legal(const Kernel& own, const Kernel& other) const {
    if (own.mode != Kernel::Mode::Plain || other.mode != Kernel::Mode::Plain || other.reduction ||
        own.parallel != other.parallel)
      return false;
    for (int loop = 0; loop < own.parallel; ++loop) {
      if (own.name(loop) != other.name(loop) || own.extent(loop) != other.extent(loop)) return false;
    }
    for (const Expr& load : other.exprs) {
      if (load.kind == Expr::Kind::Load && written_.contains(load.buffer) &&
          !store_to(own, load.buffer, load.index))
        return false;
    }
    for (const Kernel::Store& store : other.stores) {
      const auto reads_elsewhere = [&](const Expr& load) {
        return load.kind == Expr::Kind::Load && load.buffer == store.buffer &&
               !same_element(own, load.index, store.address);
      };
      if (read_.contains(store.buffer) && (own.reduction || std::ranges::any_of(own.exprs, reads_elsewhere)))
        return false;
    }
    return true;
  }

  bool pays(const Kernel& own, const Kernel& other, const KernelGroup& later) const {
    const auto maths = [](const Kernel& kernel) {
      return std::ranges::count_if(kernel.exprs, &Expr::is_maths);
    };
    const bool continues = intersect(later.read_, written_);
    const bool related = continues || intersect(later.read_, read_);
    if (own.exprs.size() + other.exprs.size() > (related ? kMostMergedExprs : kMostUnrelatedExprs))
      return false;
    if (own.reduction) return continues && maths(other) == 0 && other.exprs.size() <= kMostUnrelatedExprs / 8;
    return maths(own) + maths(other) <= kMostMergedMaths;
  }

  void append(Kernel& own, const Kernel& other) {
    std::map<std::string, std::string> renamed;
    const auto rename = [&](Dim& index, Index& position) {
      if (renamed.empty()) return;
      for (Dim& along_axis : position) along_axis = rename_lookups(along_axis, renamed);
      index = rename_lookups(index, renamed);
    };
    std::vector<int> moved;
    for (Expr expr : other.exprs) {
      for (int& operand : expr.operands) operand = moved[operand];
      const Kernel::Store* source = expr.kind == Expr::Kind::Load && written_.contains(expr.buffer)
                                        ? store_to(own, expr.buffer, expr.index)
                                        : nullptr;
      rename(expr.index, expr.position);
      moved.push_back(source ? source->value : add_once(own, std::move(expr)));
      for (const Kernel::Lookup& lookup : other.lookups) {
        if (lookup.expr != std::ssize(moved) - 1) continue;
        const std::string name = fmt::format("@m{}", own.lookups.size());
        renamed[lookup.variable] = name;
        own.lookups.push_back({name, moved.back()});
      }
    }
    own.layers.insert(own.layers.end(), other.layers.begin(), other.layers.end());
    for (Kernel::Store store : other.stores) {
      std::erase_if(own.stores, [&](const Kernel::Store& earlier) {
        return earlier.buffer == store.buffer && same_element(own, earlier.address, store.address);
      });
      rename(store.address, store.position);
      store.value = moved[store.value];
      own.stores.push_back(std::move(store));
    }
  }

  static Dim rename_lookups(const Dim& index, const std::map<std::string, std::string>& renamed) {
    return index.substitute([&](const Atom& variable) -> std::optional<Dim> {
      const auto found = renamed.find(variable.text);
      return found == renamed.end() ? std::nullopt : std::optional(Dim::index(found->second, variable.left));
    });
  }

  // What both kernels load is loaded once.
  int add_once(Kernel& own, Expr expr) {
    const auto is_leaf = [](const Expr& leaf) { return leaf.kind == Expr::Kind::Load || leaf.literal; };
    if (!is_leaf(expr)) return own.add(std::move(expr));
    for (; exprs_seen_ < std::ssize(own.exprs); ++exprs_seen_) {
      if (is_leaf(own.exprs[exprs_seen_])) leaves_.emplace(hash_of(own.exprs[exprs_seen_]), exprs_seen_);
    }
    for (auto [known, end] = leaves_.equal_range(hash_of(expr)); known != end; ++known) {
      if (is_same(own.exprs[known->second], expr)) return known->second;
    }
    return own.add(std::move(expr));
  }

  Step step_;
  std::set<int> read_, written_;
  std::multimap<size_t, int> leaves_;  // By hash.
  int exprs_seen_ = 0;
};

void merge_list(Steps& steps) {
  std::vector<KernelGroup> groups;
  for (Step& step : std::exchange(steps, {})) {
    if (auto* kernel = std::get_if<Kernel>(&step)) relax_update(*kernel);
    KernelGroup next(std::move(step));
    bool absorbed = false;
    for (int back = 1; back <= std::min<int64_t>(kLongestMove, std::ssize(groups)); ++back) {
      KernelGroup& earlier = groups.end()[-back];
      absorbed = earlier.absorb(next);
      if (absorbed || earlier.must_precede(next)) break;
    }
    if (!absorbed) groups.push_back(std::move(next));
  }
  for (KernelGroup& group : groups) steps.push_back(group.release());
}

void drop_unread_stores(Routine& routine) {
  std::vector<bool> read(routine.buffers.size());
  for_each_step(routine.steps, [&](const Step& step) {
    for (const int buffer : buffers_read_by(step)) read[buffer] = true;
  });
  const auto is_unread = [&](const Kernel::Store& store) {
    return routine.buffers[store.buffer].kind == Buffer::Kind::Scratch && !read[store.buffer];
  };
  for_each_kernel(routine.steps, [&](Kernel& kernel) {
    if (std::ranges::all_of(kernel.stores, is_unread)) return;
    if (std::erase_if(kernel.stores, is_unread) > 0) kernel.drop_unused();
  });
}

}  // namespace

void merge_kernels(Routine& routine) {
  for_each_list(routine.steps, [](Steps& steps, int) { merge_list(steps); });
  drop_unread_stores(routine);
}

}  // namespace ingot::loops
