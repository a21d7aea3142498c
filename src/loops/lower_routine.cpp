#include "loops/lower_routine.h"

#include "ir/index_guard.h"
#include "loops/fusion.h"
#include "loops/rows.h"
#include "support/overloaded.h"

namespace ingot::loops {
namespace {

constexpr int64_t kSmallestTiedBytes = 1 << 20;

class Lowering {
 public:
  Lowering(const Graph& graph, Fusion fusion, const ChunkScope& chunk, const Program& program,
           DenseConstants& constants)
      : fusion_(std::move(fusion)), exact_(graph), chunk_(chunk), program_(program), constants_(constants) {
    for (const std::string& text : program.checks) check_numbers_.emplace(text, check_numbers_.size());
    for (const Node* scatter : fusion_.in_place) overwritten_.insert(scatter->operands[0]);
    for_each_node(graph.body, [&](const Node& node) {
      const auto* constant = node.as<Constant>();
      if (constant && constant->value.bytes() >= kSmallestTiedBytes && constant->value.is_dense())
        row_major_.emplace(constant->value.origin(), constant->value.size());
    });
  }

  Routine run(const Graph& graph, const std::vector<Endpoint>& parameters,
              const std::vector<Endpoint>& results) {
    std::map<int, Place> variables;
    for (const Endpoint& parameter : parameters) {
      places_[parameter.value] = place_for(parameter);
      if (parameter.buffer.kind == Buffer::Kind::State)
        variables[parameter.buffer.port] = places_[parameter.value];
    }
    std::vector<Place> destinations;
    for (const Endpoint& result : results) {
      const bool is_state = result.buffer.kind == Buffer::Kind::State;
      const auto variable = is_state ? variables.find(result.buffer.port) : variables.end();
      destinations.push_back(variable == variables.end() ? place_for(result) : variable->second);
      if (!is_state) homes_.emplace(result.value, destinations.back());
    }
    routine_.steps = lower_region(graph.body, values_of(results), destinations);
    return std::move(routine_);
  }

 private:
  Place place_for(const Endpoint& endpoint) {
    const Shape& shape = endpoint.value.shape();
    const int buffer = routine_.add_buffer(endpoint.buffer);
    if (!endpoint.row_step) return {buffer, shape};
    const int axis = row_axis(shape, chunk_.batch).value_or(0);
    return {buffer, shape, [this, axis, extent = shape[axis], step = *endpoint.row_step](Index index) {
              index[axis] = chunk_.global_position(index[axis], extent, step);
              return index;
            }};
  }

  Place scratch(const Type& type) {
    const Shape shape = chunk_.shape(type.shape);
    const Dim bytes = in_full_chunk(product(shape)) * size_of(type.dtype);
    return {routine_.add_buffer({.kind = Buffer::Kind::Scratch, .bytes = bytes, .shape = shape}), shape};
  }

  Place allocate(Value value) {
    const auto home = homes_.find(value);
    return home == homes_.end() ? scratch(value.type()) : home->second;
  }

  // Tied weights, such as an embedding table that is also the last layer, are one tensor in two orders.
  Place place_of_constant(const Tensor& tensor) {
    Axes order = axis_range(0, tensor.rank());
    std::ranges::sort(order, {}, [&](int axis) { return std::pair(-tensor.strides()[axis], axis); });
    const auto in_order = [order](const auto& list) {
      auto moved = list;
      std::ranges::transform(order, moved.begin(), [&](int axis) { return list[axis]; });
      return moved;
    };
    const Tensor stored = tensor.view(in_order(tensor.shape()), in_order(tensor.strides()), 0);
    const bool is_tied =
        !tensor.is_dense() && stored.is_dense() && row_major_.contains({tensor.origin(), tensor.size()});
    const int buffer = routine_.add_buffer(
        {.kind = Buffer::Kind::Weights, .constant = constants_.of(is_tied ? stored : tensor)});
    return is_tied ? Place{buffer, shape_of(stored.shape()), in_order}
                   : Place{buffer, shape_of(tensor.shape())};
  }

  const Place* place_of(Value value) {
    if (const auto* constant = value.as<Constant>(); constant && !places_.contains(value))
      places_[value] = place_of_constant(constant->value);
    const auto found = places_.find(value);
    return found == places_.end() ? nullptr : &found->second;
  }

  KernelBuilder new_kernel() {
    return {chunk_, exact_, [this](Value value) { return place_of(value); }};
  }

  void add(Kernel kernel) {
    if (kernel.origin.empty()) kernel.origin = origin_;
    steps_.emplace_back(std::move(kernel));
  }

  // A loop whose extent is a guard skips a kernel that would index nothing. One that gathers gets a second
  // form for that case. `own_guard` is that of a scatter.
  void add(const std::function<Kernel(KernelBuilder&)>& build, const std::optional<Dim>& own_guard = {}) {
    const auto start = [&](const Shape& guards) {
      KernelBuilder kernel = new_kernel();
      kernel.parallel_loops(own_guard ? joined(Shape{*own_guard}, guards) : guards);
      return kernel;
    };
    KernelBuilder plain = start({});
    Kernel built = build(plain);
    if (!plain.guard || plain.guard == own_guard) return add(std::move(built));
    for (const bool is_empty : {false, true}) {
      KernelBuilder kernel = start({is_empty ? 1 - *plain.guard : *plain.guard});
      kernel.gathers_nothing = is_empty;
      add(build(kernel));
    }
  }

  // Computes a value, or copies it if it already has a place. With no destination, it chooses one.
  Place write(Value value, std::optional<Place> destination = std::nullopt) {
    if (!destination) destination = allocate(value);
    if (product(value.shape()) == 0) return *destination;
    const bool computed_here = !place_of(value);
    if (computed_here && value.as<Concat>()) return write_pieces(value, *destination);

    const auto anchor = computed_here ? fusion_.anchors.find(value) : fusion_.anchors.end();
    const Node* fused = anchor == fusion_.anchors.end() ? nullptr : anchor->second;
    const Shape& space = fused ? fused->types[0].shape : value.shape();
    add([&](KernelBuilder& kernel) {
      Index index = kernel.parallel_loops(space);
      if (fused) kernel.add_anchor(*fused, index);
      index = reshaped_index(index, chunk_.shape(space), chunk_.shape(value.shape()));
      return kernel.finish(*destination, index, kernel.element(value, index));
    });
    return *destination;
  }

  static std::vector<Place> places_of_pieces(Value concat, const Place& whole) {
    const int axis = concat.as<Concat>()->axis;
    std::vector<Place> places;
    Dim start;
    for (const Value piece : concat.node->operands) {
      Place place = whole;
      place.locate = [axis, start, locate = whole.locate](Index index) {
        index[axis] += start;
        return locate(index);
      };
      place.part.push_back(places.size());
      places.push_back(std::move(place));
      start += piece.dim(axis);
    }
    return places;
  }

  // A piece that has other readers too is kept in its part of the whole, and they read it there.
  void house_pieces(Value concat, const Place& whole, const Region& region) {
    const std::vector<Place> places = places_of_pieces(concat, whole);
    for (size_t i = 0; i < places.size(); ++i) {
      const Value piece = concat.node->operands[i];
      if (!std::ranges::binary_search(region.nodes, piece.node->id, {}, &Node::id) ||
          overwritten_.contains(piece))
        continue;
      if (fusion_.stored.contains(piece.node)) {
        homes_.emplace(piece, places[i]);
      } else if (piece.as<Concat>()) {
        house_pieces(piece, places[i], region);
      }
    }
  }

  // Each piece is computed straight into its part of the whole.
  Place write_pieces(Value concat, const Place& whole) {
    const std::vector<Place> places = places_of_pieces(concat, whole);
    for (size_t i = 0; i < places.size(); ++i) {
      const Value piece = concat.node->operands[i];
      const auto found = places_.find(piece);
      if (found == places_.end() || found->second != places[i]) write(piece, places[i]);
    }
    return whole;
  }

  void copy(const Type& type, const Place& from, const Place& to) {
    if (product(type.shape) == 0) return;
    KernelBuilder kernel = new_kernel();
    const Index index = kernel.parallel_loops(type.shape);
    add(kernel.finish(to, index, kernel.load(from, type.dtype, index)));
  }

  Place lower_scan(Value result) {
    const Scan& scan = *result.as<Scan>();
    const Place place = allocate(result);
    add([&](KernelBuilder& kernel) {
      Index index = kernel.parallel_loops(
          joined(part(result.shape(), 0, scan.axis), part(result.shape(), scan.axis + 1)));
      index.insert(index.begin() + scan.axis, kernel.reduction_loops({result.dim(scan.axis)})[0]);
      return kernel.finish(place, index, kernel.total(scan.op, kernel.element(result.operand(0), index)),
                           Kernel::Mode::Running);
    });
    return place;
  }

  Place lower_scatter(Value result) {
    const Scatter& scatter = *result.as<Scatter>();
    const Value data = result.operand(0);
    const Value updates = result.operand(1);
    const Place place =
        fusion_.in_place.contains(result.node) ? *place_of(data) : write(data, allocate(result));
    const auto update = [&](KernelBuilder& kernel) {
      const Index index = kernel.parallel_loops(updates.shape());
      const auto [target, in_range] =
          kernel.select(scatter.layout, data, part(result.node->operands, 2), index);
      const int old = kernel.load(place, data.dtype(), target);
      int updated = kernel.element(updates, index);
      if (scatter.combine) updated = kernel.apply(*scatter.combine, {old, updated});
      return kernel.finish(place, target, kernel.apply(ScalarOp::Select, {in_range, updated, old}),
                           Kernel::Mode::Update);
    };
    add(update, index_guard(*result.node));
    return place;
  }

  Place lower_top_k(Value result) {
    const Value keys = result.operand(0);
    const int dense_keys = write(keys, scratch(keys.type())).buffer;
    const Place place = scratch(result.type());
    steps_.emplace_back(Selection{dense_keys, place.buffer, keys.dtype(),
                                  chunk_.size(product(keys.shape(), 0, keys.rank() - 1)), keys.dim(-1),
                                  result.dim(-1), origin_});
    return place;
  }

  Place lower_forest(Value result) {
    const Value keys = result.operand(0);
    const int dense_keys = write(keys, scratch(keys.type())).buffer;
    const Place place = scratch(result.type());
    Walk walk{dense_keys, place.buffer, chunk_.size(keys.dim(0)), constants_.of(*result.as<Forest>())};
    for (const Tensor& table : walk.packed->tables)
      walk.tables.push_back(routine_.add_buffer({.kind = Buffer::Kind::Weights, .constant = table}));
    walk.origin = origin_;
    steps_.emplace_back(std::move(walk));
    return place;
  }

  bool is_dense(Value value, const Place& place) const {
    const Index index = new_probe(value.shape());
    return place.part.empty() && place.shape == value.shape() && place.locate(index) == index;
  }

  static Index new_probe(const Shape& shape) {
    Index index;
    for (const Dim& size : shape) index.push_back(Dim::index(fmt::format("%{}", index.size()), size));
    return index;
  }

  Place lower_procedure(Value result) {
    Invocation call{.procedure = *result.as<Procedure>(), .origin = origin_};
    const auto pass = [&](Value value, Place place) {
      call.buffers.push_back(place.buffer);
      call.sizes.push_back(product(value.shape()));
      call.dtypes.push_back(value.dtype());
      return place;
    };
    for (const Value operand : result.node->operands) {
      const Place& place = *place_of(operand);
      if (call.buffers.empty() && call.procedure.points_into_operand() && !operand.as<Constant>()) {
        const int kept = routine_.add_buffer(
            {.kind = Buffer::Kind::Common, .port = ++kept_buffers_, .bytes = product(operand.shape())});
        pass(operand, write(operand, Place{kept, operand.shape()}));
      } else {
        pass(operand, is_dense(operand, place) ? place : write(operand, scratch(operand.type())));
      }
    }
    const Place home = allocate(result);
    const Place place = pass(result, is_dense(result, home) ? home : scratch(result.type()));
    steps_.emplace_back(std::move(call));
    return place;
  }

  // The steps that follow become its body.
  Place lower_measure(Value result) {
    if (record_ < 0)
      record_ = routine_.add_buffer({.kind = Buffer::Kind::Common, .bytes = program_.record_bytes()});
    const Dim& axis = result.as<Measure>()->axis;
    const auto slot = static_cast<int>(
        kFirstMeasureSlot + (std::ranges::find(program_.measures, axis) - program_.measures.begin()));
    const Place place{record_, {program_.record_bytes() / 8}, [slot](const Index&) { return Index{slot}; }};
    add([&](KernelBuilder& kernel) {
      return kernel.finish(place, {}, kernel.element(result.operand(0), {}));
    });
    steps_.emplace_back(Measured{record_, slot, axis});
    return place;
  }

  static void nest_after_measures(Steps& steps) {
    for (size_t i = steps.size(); i-- > 0;) {
      auto* measured = std::get_if<Measured>(&steps[i]);
      if (!measured) continue;
      const auto rest = steps.begin() + static_cast<ptrdiff_t>(i) + 1;
      measured->body.assign(std::move_iterator(rest), std::move_iterator(steps.end()));
      steps.erase(rest, steps.end());
    }
  }

  // The number is loaded, not built in, so that like checks share their code.
  Place lower_check(Value check) {
    const int64_t number = check_numbers_.at(failure_text(check.node->origin, check.as<Check>()->cause));
    const Place home{
        routine_.add_buffer({.kind = Buffer::Kind::Weights,
                             .constant = constants_.of(Tensor::from_integers(DType::I32, {}, {number}))})};
    const Place unread = scratch(check.type());
    add([&](KernelBuilder& kernel) {
      const Index index = kernel.parallel_loops(check.shape());
      const int holds = kernel.element(check.operand(0), index);
      return kernel.finish(unread, index,
                           kernel.apply(ScalarOp::Check, {holds, kernel.load(home, DType::I32, {})}));
    });
    return unread;
  }

  void lower_if(const Node& node) {
    const int condition = write(node.operands[0], scratch(node.operands[0].type())).buffer;
    std::vector<Place> results;
    results.reserve(node.types.size());
    for (int i = 0; i < std::ssize(node.types); ++i)
      results.push_back(places_[{&node, i}] = allocate({&node, i}));
    std::array<Steps, 2> sides;
    for (const int side : {0, 1}) {
      const Region& region = node.regions[side];
      for (size_t i = 0; i < results.size(); ++i) homes_.emplace(region.results[i], results[i]);
      sides[side] = lower_region(region, region.results, results);
    }
    steps_.emplace_back(Choice{condition, std::move(sides[0]), std::move(sides[1])});
  }

  void lower_loop(const Node& node) {
    const Region& body = node.regions[0];
    std::vector<Place> carried;
    for (int i = 0; i < std::ssize(node.types); ++i) {
      carried.push_back(write(node.operands[i], scratch(node.types[i])));
      places_[body.parameters[i]] = places_[{&node, i}] = carried.back();
    }
    Steps steps;
    // A round that is cut short must end the loop.
    if (has_measures(body)) {
      KernelBuilder kernel = new_kernel();
      steps.emplace_back(kernel.finish(carried[0], {}, kernel.literal(Tensor(DType::Bool, {}))));
      places_[body.parameters[0]] = place_of_constant(Tensor::from_integers(DType::Bool, {}, {1}));
    }
    steps = joined(std::move(steps), lower_region(body, body.results, carried));
    steps_.emplace_back(Repetition{carried[0].buffer, std::move(steps)});
  }

  void lower_node(const Node& node) {
    const Value value{&node};
    const auto keep = [&](Place place) { places_[value] = std::move(place); };
    std::visit(Overloaded{[&](const If&) { lower_if(node); }, [&](const Loop&) { lower_loop(node); },
                          [&](const Check&) { keep(lower_check(value)); },
                          [&](const Scan&) { keep(lower_scan(value)); },
                          [&](const Scatter&) { keep(lower_scatter(value)); },
                          [&](const TopK&) { keep(lower_top_k(value)); },
                          [&](const Forest&) { keep(lower_forest(value)); },
                          [&](const Procedure&) { keep(lower_procedure(value)); },
                          [&](const Measure&) { keep(lower_measure(value)); },
                          [&](const OneOf<Parameter, Constant, Sizes, Iota, Elementwise, Reshape, View,
                                          Concat, Reduce, Contract, Gather> auto&) { keep(write(value)); }},
               node.primitive);
  }

  // Moves all values at once: one that sits in another's destination is set aside first.
  void assign(const Values& values, const std::vector<Place>& destinations) {
    std::unordered_set<int> replaced;
    for (size_t i = 0; i < values.size(); ++i) {
      if (*place_of(values[i]) != destinations[i]) replaced.insert(destinations[i].buffer);
    }
    std::vector<Place> sources;
    for (size_t i = 0; i < values.size(); ++i) {
      const Place& source = *place_of(values[i]);
      const bool in_the_way = source != destinations[i] && replaced.contains(source.buffer);
      sources.push_back(in_the_way ? write(values[i], scratch(values[i].type())) : source);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (sources[i] != destinations[i]) copy(values[i].type(), sources[i], destinations[i]);
    }
  }

  Steps lower_region(const Region& region, const Values& results, const std::vector<Place>& destinations) {
    Steps outer = std::exchange(steps_, {});
    for (size_t i = region.nodes.size(); i-- > 0;) {
      const Value value{region.nodes[i]};
      // A piece may be computed before a measured size tells where it belongs.
      if (value.as<Concat>() && fusion_.stored.contains(value.node) && !overwritten_.contains(value) &&
          !is_measured(value.shape()))
        house_pieces(value, homes_.emplace(value, allocate(value)).first->second, region);
    }
    for (const Node* node : region.nodes) {
      if (!fusion_.stored.contains(node)) continue;
      origin_ = node->origin;
      lower_node(*node);
    }
    assign(results, destinations);
    nest_after_measures(steps_);
    return std::exchange(steps_, std::move(outer));
  }

  Fusion fusion_;
  AheadOfSteps exact_;
  const ChunkScope& chunk_;
  const Program& program_;
  DenseConstants& constants_;
  std::unordered_map<std::string, int64_t> check_numbers_;
  std::set<std::pair<Tensor::Origin, int64_t>> row_major_;  // The storage and size of large constants.
  Routine routine_;
  Steps steps_;
  std::string origin_;
  int record_ = -1;
  int kept_buffers_ = 0;
  std::unordered_map<Value, Place, ValueHash> places_;
  std::unordered_map<Value, Place, ValueHash> homes_;  // Where a value should go when it is computed.
  std::unordered_set<Value, ValueHash> overwritten_;   // By scatters that work in place.
};

}  // namespace

Values values_of(const std::vector<Endpoint>& endpoints) {
  Values values;
  for (const Endpoint& endpoint : endpoints) values.push_back(endpoint.value);
  return values;
}

const Tensor& DenseConstants::of(const Tensor& tensor) {
  const auto [dense, added] = dense_.try_emplace(tensor);
  if (added) dense->second = tensor.dense();
  return dense->second;
}

const std::shared_ptr<const PackedTrees>& DenseConstants::of(const Forest& forest) {
  std::shared_ptr<const PackedTrees>& packed = packed_[forest.trees.get()];
  if (!packed) packed = std::make_shared<PackedTrees>(forest.trees);
  return packed;
}

Routine lower_routine(const Graph& graph, const std::vector<Endpoint>& parameters,
                      const std::vector<Endpoint>& results, const ChunkScope& chunk, const Program& program,
                      DenseConstants& constants) {
  Values wanted = values_of(results);
  // Only the routine that gives the variables their next values may overwrite them.
  const auto is_state = [](const Endpoint& result) { return result.buffer.kind == Buffer::Kind::State; };
  if (std::ranges::none_of(results, is_state)) wanted = joined(wanted, graph.body.parameters);
  return Lowering(graph, fuse(graph, wanted, values_of(parameters)), chunk, program, constants)
      .run(graph, parameters, results);
}

}  // namespace ingot::loops
