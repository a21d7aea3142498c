#include "schedule/cpu/packing.h"

#include "loops/tidy.h"
#include "schedule/cpu/decoders.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kSmallestNarrowed = 4096;
// Widening takes instructions, which are free only where the weights would be waited for.
constexpr int64_t kMostUsesOfNarrowWeights = 12;

// For each weight, in one row of the batch.
int64_t uses_of_weights(const Kernel& kernel, const Strided& access) {
  Dim uses = 1;
  for (int loop = 0; loop < kernel.loop_count(); ++loop)
    uses *= std::ranges::count(access.loops, loop) > 0 ? 1 : kernel.extent(loop);
  return estimate(uses.substitute({{loops::kChunkRows, 1}}));
}

// A view [outer.., inner.., columns] as [outer.., columns, inner..], so that each sum's weights are a row.
Tensor by_column(const Tensor& view, int outer_rank) {
  Extents shape = view.shape();
  Extents strides = view.strides();
  for (Extents* list : {&shape, &strides})
    std::rotate(list->begin() + outer_rank, list->end() - 1, list->end());
  return view.view(shape, strides, 0);
}

// [outer * columns, inner] as [outer, inner, columns].
Tensor by_step(const Tensor& rows, int64_t columns) {
  const int64_t inner = rows.shape()[1];
  return rows.view({rows.shape()[0] / columns, inner, columns}, {columns * inner, 1, inner}, 0);
}

// Codes, scales and zeros must lie alike, as far as the encoding has a matrix of them.
void rearrange(Encoding& encoding, const std::function<Tensor(const Tensor&)>& move) {
  for (Tensor* part : {&encoding.codes, &encoding.scales, &encoding.zeros}) {
    if (part->rank() == 2) *part = move(*part);
  }
}

// With blocks along the columns, none of which ends inside a vector.
std::optional<Encoding> encoding_by_step(const Tensor& view, int64_t inner) {
  const int64_t columns = view.shape().back();
  std::optional<Encoding> found =
      find_encoding(view.deferred_dense().reshaped({view.size() / columns, columns}));
  if (!found || found->bits == 16 || (found->block != columns && found->block % kMachine.lanes != 0))
    return std::nullopt;
  rearrange(*found, [&](const Tensor& part) {
    return part.reshaped({part.shape()[0] / inner, inner, part.shape()[1]});
  });
  return found;
}

std::optional<Encoding> encoding_for_panels(const Tensor& view, int outer_rank) {
  const int64_t inner = product(view.shape(), outer_rank, view.rank() - 1);
  std::optional<Encoding> found =
      find_encoding(by_column(view, outer_rank).deferred_dense().reshaped({view.size() / inner, inner}));
  if (found) rearrange(*found, [&](const Tensor& part) { return by_step(part, view.shape().back()); });
  if (!found || (found->bits == 16 && likely_bits(view) < 16)) {
    if (std::optional<Encoding> other = encoding_by_step(view, inner)) found = std::move(other);
  }
  if (found && found->bits == 4) found->codes = in_nibbles(found->codes);
  return found;
}

// A dense tensor has one scale, or scales along its rows or along its columns. Its codes become a vector, and
// its scales [outer, blocks, columns].
std::optional<Encoding> encoding_in_place(const Tensor& tensor) {
  const int64_t size = tensor.size();
  const int64_t last = tensor.shape().back();
  std::optional<Encoding> best;
  for (const Extents& shape :
       {Extents{1, size, 1}, Extents{size / last, last, 1}, Extents{1, size / last, last}}) {
    if (best && (best->bits < 16 || likely_bits(tensor) == 16)) break;
    best = find_encoding(
        by_column(tensor.reshaped(shape), 1).deferred_dense().reshaped({size / shape[1], shape[1]}));
    if (!best) continue;
    rearrange(*best, [&](const Tensor& part) { return by_step(part, shape[2]).deferred_dense(); });
  }
  if (!best) return best;
  best->codes = best->codes.reshaped({size});
  // Vectors of a row must not straddle the groups of nibbles.
  if (best->bits == 4 && last % (2 * kMachine.lanes) != 0) best->bits = 8;
  if (best->bits == 4) best->codes = in_nibbles(best->codes);
  return best;
}

bool have_same_numbers(const Tensor& a, const Tensor& b) {
  if (a.shape() != b.shape()) return false;
  for (int64_t column = 0; column < a.shape()[1]; ++column) {
    for (int64_t row = 0; row < a.shape()[0]; ++row) {
      const auto bits = [&](const Tensor& matrix) {
        return std::bit_cast<int64_t>(matrix.real(row * matrix.strides()[0] + column * matrix.strides()[1]));
      };
      if (bits(a) != bits(b)) return false;
    }
  }
  return true;
}

bool may_be_narrow(const Tensor& tensor) {
  return tensor.dtype() == DType::F32 && !tensor.is_outsized() && tensor.bytes() >= kSmallestNarrowed &&
         likely_bits(tensor) < 32;
}

}  // namespace

Strided in_reading_order(const Strided& access, int vector_loop) {
  Strided ordered{.start = access.start};
  for (const bool last : {false, true}) {
    for (size_t i = 0; i < access.loops.size(); ++i) {
      if ((access.loops[i] == vector_loop) != last) continue;
      ordered.loops.push_back(access.loops[i]);
      ordered.strides.push_back(access.strides[i]);
    }
  }
  return ordered;
}

Dim address_within(const Kernel& kernel, const std::vector<int>& loops) {
  Dim address;
  for (const int loop : loops) address = address * kernel.extent(loop) + kernel.loops[loop];
  return address;
}

Packer::Packer(Plan& plan) : weights_(plan.weights) {
  std::set<Tensor::Origin> seen;
  for (const Routine* routine : plan.routines()) {
    for (const Buffer& buffer : routine->buffers) {
      if (buffer.constant && seen.insert(buffer.constant->origin()).second)
        wide_bytes_ += buffer.constant->bytes();
    }
  }
}

// Each panel holds its whole reduction: every vector width reads them in order, and a tile of any width is a
// few such streams. Returns the load, and whether it is padded.
std::pair<Expr, bool> Packer::load_from(const Panels& panels, int64_t widest, const Position& at,
                                        Routine& routine) {
  const Tensor& view = panels.view;
  const int outer_rank = panels.outer_rank;
  const int64_t columns = view.shape().back();
  const int64_t width = std::min<int64_t>(std::bit_ceil<uint64_t>(columns), widest);
  const bool padded = panels.may_pad && weights_.affords_padding(view, outer_rank, width);
  const Dim panel = at.outer * ceil_div(columns, width) + floor_div(at.column, width);
  const Dim index =
      padded
          ? panel * Weights::panel_pitch(view, outer_rank, width) + at.inner * width +
                floor_mod(at.column, width)
          : (at.outer * product(view.shape(), outer_rank, view.rank() - 1) + at.inner) * columns + at.column;
  const int buffer = routine.add_buffer(
      {.kind = Buffer::Kind::Weights,
       .offset = padded ? weights_.add_panels(view, outer_rank, width) : weights_.add(view)});
  return {{.kind = Expr::Kind::Load, .dtype = view.dtype(), .index = index, .buffer = buffer}, padded};
}

// Returns the loads that have replaced `load` and are padded.
std::vector<int> Packer::read_from(const Panels& panels, const Position& at, VectorKernel& kernel,
                                   Routine& routine, int load) {
  const Encoding* encoding = panels.encoding;
  if (!encoding) {
    const int64_t widest = std::max(kMachine.cache_line / size_of(panels.view.dtype()), kMachine.lanes);
    const auto [packed, is_padded] = load_from(panels, widest, at, routine);
    kernel.exprs[load].buffer = packed.buffer;
    kernel.exprs[load].index = packed.index;
    return std::vector<int>(is_padded ? 1 : 0, load);
  }
  std::vector<bool> padded;
  const auto load_of = [&](const Tensor& part, const Dim& inner, const Dim& column) {
    const auto [expr, is_padded] =
        load_from({part, 1, panels.may_pad, nullptr}, kMachine.lanes, {at.outer, inner, column}, routine);
    padded.push_back(is_padded);
    return expr;
  };
  const auto load_for_block = [&](const Tensor& part) {
    return part.shape().back() == panels.view.shape().back()
               ? load_of(part, floor_div(at.inner, encoding->block), at.column)
               : load_of(part, at.inner, floor_div(at.column, encoding->block));
  };
  NarrowLoads loads{
      load_of(encoding->codes, at.inner, encoding->bits == 4 ? byte_of_nibble(at.column) : at.column),
      at.column};
  if (encoding->bits < 16) loads.scale = load_for_block(encoding->scales);
  if (encoding->zeros.rank() == 3) loads.zero = load_for_block(encoding->zeros);
  std::vector<int> numbers = decode_instead(kernel, load, *encoding, loads);
  for (size_t i = numbers.size(); i-- > 0;) {
    if (!padded[i]) numbers.erase(numbers.begin() + static_cast<ptrdiff_t>(i));
  }
  return numbers;
}

void Packer::pack_factor(VectorKernel& kernel, Routine& routine, int load, const Strided& access,
                         bool may_decode) {
  const Tensor tensor = routine.buffers[kernel.exprs[load].buffer].constant.value();
  const Strided order = in_reading_order(access, kernel.vector_loop);
  Extents shape;
  for (const int loop : order.loops) shape.push_back(kernel.extent(loop).value());
  const Tensor view = tensor.view(shape, extents_of(order.strides), order.start.value());
  const std::vector<int> others = part(order.loops, 0, order.loops.size() - 1);
  const auto outer =
      static_cast<int>(std::ranges::count_if(others, [&](int loop) { return loop < kernel.parallel; }));
  const Position at{address_within(kernel, part(others, 0, outer)),
                    address_within(kernel, part(others, outer)), kernel.loops[kernel.vector_loop]};
  const bool across_results = kernel.vector_loop < kernel.parallel;

  const std::pair storage(tensor.origin(), tensor.size());
  const auto packed = homes_.find(storage);
  // It sums along the columns of another product's panels.
  if (packed != homes_.end() && may_decode && !across_results && packed->second.panels.may_pad &&
      packed->second.strides.back() == view.strides().back())
    return;

  const bool wants_narrow = must_be_narrow() || (wide_bytes_ > kMachine.near_bytes() &&
                                                 uses_of_weights(kernel, access) <= kMostUsesOfNarrowWeights);
  const Encoding* encoding =
      may_decode && wants_narrow && may_be_narrow(view)
          ? weights_.encoded(view, outer, [&] { return encoding_for_panels(view, outer); })
          : nullptr;
  const Panels panels{view, outer, across_results, encoding};
  if (must_be_narrow() && view.size() == tensor.size() && std::ranges::min(view.strides()) > 0)
    homes_.emplace(storage, Home{panels, view.strides()});
  const std::vector<int> padded = read_from(panels, at, kernel, routine, load);
  kernel.padded_loads = joined(kernel.padded_loads, padded);
  if (!encoding) return;
  kernel.weights_in_element = encoding->bits == 4 ? 2 : 1;
  if (across_results) split_loops(kernel, kernel.parallel);
}

// Widening or an exporter may have made a copy of a table, which only its values then show.
const Packer::Home* Packer::home_of(const Tensor& tensor) {
  const std::pair storage(tensor.origin(), tensor.size());
  if (const auto known = homes_.find(storage); known != homes_.end()) return &known->second;
  if (tensor.rank() != 2 || tensor.is_outsized() || !is_float(tensor.dtype()) ||
      tensor.bytes() < kMachine.near_bytes())
    return nullptr;
  for (const auto& [other, home] : homes_) {
    const Tensor& packed = home.panels.view;
    const Encoding* encoding = home.panels.encoding;
    if (tensor.dtype() != packed.dtype() && !(encoding && encoding->codes.dtype() == tensor.dtype()))
      continue;
    const Tensor transposed = tensor.view({tensor.shape()[1], tensor.shape()[0]}, {1, tensor.shape()[1]}, 0);
    if (have_same_numbers(transposed, packed))
      return &homes_.emplace(storage, Home{home.panels, transposed.strides()}).first->second;
  }
  return nullptr;
}

void Packer::store_others(VectorKernel& kernel, Routine& routine) {
  for (int load = static_cast<int>(kernel.exprs.size()) - 1; load >= 0; --load) {
    const Expr expr = kernel.exprs[load];
    const std::optional<Tensor> tensor =
        expr.kind == Expr::Kind::Load ? routine.buffers[expr.buffer].constant : std::nullopt;
    // Only one factor can be decoded.
    if (!tensor || expr.word || (kernel.decodes && kernel.inside_reduction()[load])) continue;
    const Home* home = tensor->dtype() == expr.dtype ? home_of(*tensor) : nullptr;
    if (!home) {
      narrow_in_place(kernel, routine, load);
      continue;
    }
    const Panels& panels = home->panels;
    const Tensor& view = panels.view;
    const auto position = [&](int first, int end) {
      Dim sum;
      for (int axis = first; axis < end; ++axis)
        sum = sum * view.shape()[axis] +
              floor_mod(floor_div(expr.index, home->strides[axis]), view.shape()[axis]);
      return sum;
    };
    const int last = view.rank() - 1;
    const Position at{position(0, panels.outer_rank), position(panels.outer_rank, last),
                      position(last, last + 1)};
    if (expr.dtype == view.dtype()) {
      read_from(panels, at, kernel, routine, load);
    } else {
      kernel.exprs[load] =
          load_from({panels.encoding->codes, 1, panels.may_pad, nullptr}, kMachine.lanes, at, routine).first;
    }
  }
}

void Packer::narrow_in_place(VectorKernel& kernel, Routine& routine, int load) {
  const Tensor tensor = routine.buffers[kernel.exprs[load].buffer].constant.value();
  const bool wants_narrow = must_be_narrow() || (kernel.looks_up(kernel.exprs[load].index) &&
                                                 tensor.bytes() > kMachine.near_bytes());
  if (!wants_narrow || !may_be_narrow(tensor)) return;
  const Encoding* encoding =
      weights_.encoded(tensor, std::nullopt, [&] { return encoding_in_place(tensor); });
  if (!encoding) return;

  const auto load_of = [&](const Tensor& part, const Dim& index) {
    return Expr{.kind = Expr::Kind::Load,
                .dtype = part.dtype(),
                .index = index,
                .buffer = routine.add_buffer({.kind = Buffer::Kind::Weights, .offset = weights_.add(part)})};
  };
  const Dim address = kernel.exprs[load].index;
  NarrowLoads loads{load_of(encoding->codes, encoding->bits == 4 ? byte_of_nibble(address) : address),
                    address};
  if (encoding->bits < 16) {
    const Extents& shape = encoding->scales.shape();
    const int64_t inner = tensor.size() / shape[0] / shape[2];
    const Dim step = floor_div(address, shape[2]);
    const Dim block = floor_div(step, inner) * shape[1] + floor_div(floor_mod(step, inner), encoding->block);
    const Dim place = block * shape[2] + floor_mod(address, shape[2]);
    loads.scale = load_of(encoding->scales, place);
    if (encoding->zeros.rank() == 3) loads.zero = load_of(encoding->zeros, place);
  }
  decode_instead(kernel, load, *encoding, loads);
}

}  // namespace ingot::cpu
