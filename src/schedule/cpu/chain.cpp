#include "schedule/cpu/chain.h"

namespace ingot::cpu {
namespace {

// A multiple of the usual tiles of rows, and of vectors.
constexpr int64_t kRoundStrip = 48;
// So many rows hide the fetching of weights from the last-level cache.
constexpr int64_t kTallStrip = 3 * kRoundStrip;
constexpr int64_t kFewestTallStrips = 6;
constexpr int64_t kMostWeightsOfTallStrips = 8 << 20;

void count_traffic(const Step& step, std::map<int, Traffic>& traffic) {
  const std::vector<int> touched = buffers_of(step);
  const std::vector<int> written = part(touched, buffers_read_by(step).size());
  for (const int buffer : std::set(touched.begin(), touched.end())) ++traffic[buffer].users;
  for (const int buffer : std::set(written.begin(), written.end())) ++traffic[buffer].writers;
}

}  // namespace

int axis_along(const Index& position, const Dim& loop) {
  const auto found = std::ranges::find(position, loop);
  const auto mentions =
      std::ranges::count_if(position, [&](const Dim& at) { return at.mentions(loop.text()); });
  return found == position.end() || mentions > 1 ? -1 : static_cast<int>(found - position.begin());
}

std::map<int, Traffic> traffic_in(const Steps& steps) {
  std::map<int, Traffic> traffic;
  for_each_step(steps, [&](const Step& step) { count_traffic(step, traffic); });
  return traffic;
}

Dim equal_parts(const Dim& extent, int64_t longest) {
  return min(ceil_div(extent, max(ceil_div(extent, longest), 1)), longest);
}

bool Chain::extend(Step& step, int first_loop) {
  const auto* kernel = std::get_if<Kernel>(&step);
  if (!kernel) return false;
  const Axes tried = loops_.empty() ? Axes{first_loop} : axis_range(0, kernel->parallel);
  return std::ranges::any_of(tried, [&](int loop) { return extend_along(step, loop); });
}

bool Chain::extend_along(Step& step, int loop) {
  auto& kernel = std::get<Kernel>(step);
  if (kernel.mode != Kernel::Mode::Plain || kernel.extent(loop) != extent_) return false;
  // A strip of the weights could not be packed.
  const auto cuts_weights = [&](int side) {
    return routine_->buffers[kernel.factor(side).buffer].constant &&
           kernel.factor(side).index.mentions(kernel.name(loop));
  };
  if (kernel.is_contraction() && (cuts_weights(0) || cuts_weights(1))) return false;
  Chain longer = *this;
  count_traffic(step, longer.own_);
  for (const int buffer : buffers_read_by(step)) longer.read_.insert(buffer);
  kernel.for_each_access([&](const Kernel::Access& access) {
    const auto& [buffer, dtype, address, position, load] = access;
    const int axis = axis_along(position, kernel.loops[loop]);
    const auto [known, added] = longer.axes_.emplace(buffer, axis);
    if (known->second != axis) known->second = -1;
    if (const auto& constant = routine_->buffers[buffer].constant; constant && added)
      longer.weight_bytes_ += constant->bytes();
  });
  const auto is_crossed = [&](int buffer) { return longer.hands_on(buffer) && longer.axes_[buffer] < 0; };
  // Weights are read again for each strip, so they must stay near as well, unless the strips can be tall.
  const bool is_tall = extent_.least() >= kFewestTallStrips * kTallStrip;
  if (longer.weight_bytes_ > (is_tall ? kMostWeightsOfTallStrips : kMachine.resident_bytes()) ||
      std::ranges::any_of(buffers_of(step), is_crossed))
    return false;
  longer.loops_.push_back(loop);
  longer.cuts_innermost_ |= loop == kernel.parallel - 1;
  *this = std::move(longer);
  return true;
}

bool Chain::can_be_repeated() const {
  return std::ranges::all_of(own_, [&](const auto& entry) {
    const auto& [buffer, traffic] = entry;
    return !hands_on(buffer) || (traffic.writers == all_->at(buffer).writers &&
                                 routine_->buffers[buffer].kind != Buffer::Kind::State);
  });
}

int64_t Chain::gain() const {
  if (!can_be_repeated()) return 0;
  int64_t bytes = 0;
  for (const auto& [buffer, traffic] : own_)
    bytes += hands_on(buffer) ? estimate(routine_->buffers[buffer].bytes) : 0;
  const int64_t longest = strip_length(bytes);
  return bytes >= kStripBytes * 3 / 2 && extent_.most() > longest &&
                 (!cuts_innermost_ || longest >= kRoundStrip)
             ? bytes
             : 0;
}

Dim Chain::best_length() const {
  const int64_t longest = strip_length(gain());
  const Dim length = equal_parts(extent_, longest);
  return extent_.is_constant() && longest >= 4 * kRoundStrip ? ceil_div(length, kRoundStrip) * kRoundStrip
                                                             : length;
}

Strips Chain::cut(std::span<Step> steps, const Dim& length, std::string start) const {
  Strips strips{extent_, length, std::move(start)};
  strips.has_far_weights = weight_bytes_ > kMachine.resident_bytes();
  for (const auto& [buffer, axis] : axes_) {
    if (!is_private(buffer)) continue;
    strips.private_buffers.insert(buffer);
    Buffer& strip = routine_->buffers[buffer];
    strip.bytes = floor_div(strip.bytes, in_full_chunk(strip.shape[axis])) * length.most();
    strip.shape[axis] = length.most();
  }

  for (size_t i = 0; i < steps.size(); ++i) {
    shorten(std::get<Kernel>(steps[i]), loops_[i], strips);
    strips.body.push_back(std::move(steps[i]));
  }
  return strips;
}

bool Chain::is_private(int buffer) const {
  const Buffer& whole = routine_->buffers[buffer];
  return hands_on(buffer) && own_.at(buffer).users == all_->at(buffer).users && !whole.shape.empty() &&
         whole.shape[axes_.at(buffer)] == extent_;
}

int64_t Chain::strip_length(int64_t bytes) const {
  const int64_t length = std::max<int64_t>(kStripBytes * estimate(extent_) / std::max<int64_t>(bytes, 1), 1);
  if (weight_bytes_ > kMachine.resident_bytes() && length < kTallStrip) return kTallStrip;
  if (length >= kRoundStrip) return length / kRoundStrip * kRoundStrip;
  // Channels may yet come to fill the lanes.
  const bool fills_vectors =
      length > kMachine.lanes / 2 && extent_.is_constant() && extent_.value() % kMachine.lanes == 0;
  return fills_vectors ? std::max<int64_t>(length / kMachine.lanes, 1) * kMachine.lanes : length;
}

void Chain::shorten(Kernel& kernel, int loop, const Strips& strips) const {
  const std::string name = kernel.name(loop);
  const Dim local = Dim::index(name, strips.length);
  const std::map<std::string, Dim> global{{name, Dim::axis(strips.start, 0, extent_.most()) + local}};
  for (Expr& expr : kernel.exprs) {
    if (expr.kind == Expr::Kind::Index) expr.index = expr.index.substitute(global);
  }
  kernel.for_each_access([&](const Kernel::Access& access) {
    const auto& [buffer, dtype, address, position, load] = access;
    if (strips.private_buffers.contains(buffer)) {
      position[axes_.at(buffer)] = local;
      address = row_major_address(position, routine_->buffers[buffer].shape);
      return;
    }
    address = address.substitute(global);
    for (Dim& at : position) at = at.substitute(global);
  });
  kernel.loops[loop] = local;
  if (strips.length != 1) return;
  kernel.loops.erase(kernel.loops.begin() + loop);
  --kernel.parallel;
}

}  // namespace ingot::cpu
