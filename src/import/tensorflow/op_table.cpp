#include "import/tensorflow/op_table.h"

#include "import/tensorflow/interpreter.h"
#include "import/tensorflow/model.h"
#include "ops/maths.h"

namespace ingot::tensorflow {
namespace {

using OpsByName = std::map<std::string_view, Op>;

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  for (size_t start = 0; start < text.size(); start += words.back().size() + 1)
    words.push_back(text.substr(start, text.find(' ', start) - start));
  return words;
}

OpsByName by_name(const Ops& ops) {
  OpsByName table;
  for (const Op& op : ops) {
    for (const std::string_view name : words_of(op.names))
      expect(table.emplace(name, op).second, "an op has one lowering");
  }
  return table;
}

const OpsByName& all_ops() {
  static const OpsByName kTable = by_name(joined(
      array_ops(), control_ops(), diagonal_ops(), elementwise_ops(), image_ops(), indexing_ops(), list_ops(),
      network_ops(), quantization_ops(), random_ops(), reduction_ops(), resource_ops(), spectral_ops()));
  return kTable;
}

const Op* find_in(const OpsByName& table, std::string_view name) {
  const auto found = table.find(name);
  return found == table.end() ? nullptr : &found->second;
}

// A later TensorFlow may add an attribute that changes what an op means. Those that only name types show in
// the operands.
void refuse_unknown_attributes(const SourceNode& node) {
  static const std::vector<std::string_view> kKnown = words_of(
      "_output_shapes N Truncate adj_x adj_y align align_corners allowed_devices alpha antialias axis "
      "bad_indices_policy batch_dim batch_dims begin_mask beta bias binary_output block_size body "
      "boundaries branches clear_after_read cond config config_proto container data_format debug_name "
      "depth_radius device_names dilations dynamic_size element_shape element_shape_except0 ellipsis_mask "
      "else_branch end end_mask epsilon equation exclusive executor_type explicit_paddings "
      "exponential_avg_factor f grad_a grad_b grad_x grad_y groups half_pixel_centers "
      "identical_element_shapes incompatible_shape_error init is_training keep_dims kernel_type ksize "
      "ksizes max message min mode narrow_range new_axis_mask num num_bits num_elements num_split "
      "output_shapes output_stream padding parallel_iterations range_given rates "
      "resize_if_index_out_of_bounds reverse round_mode seed seed2 seq_dim shape shared_name "
      "shrink_axis_mask signed_input sorted squeeze_dims strides summarize tensor_array_name then_branch "
      "tolerance transpose_a transpose_b use_cudnn_on_gpu use_locking use_node_name_sharing "
      "validate_indices validate_shape value ");
  for (const auto& [name, value] : node.attributes) {
    const bool harmless = value.integers.empty() && value.reals.empty() && value.texts.empty();
    require(harmless || std::ranges::find(kKnown, name) != kKnown.end(), "the attribute '{}' is not known",
            name);
  }
}

[[noreturn]] void fail_unsupported(const SourceNode& node) {
  for (const std::string_view start : words_of("DynamicPartition ListDiff NonMaxSuppression Unique Where")) {
    require(!node.op.starts_with(start),
            "the shape of its result depends on the data, which is not supported");
  }
  fail("this op is not supported; `ingot ops` lists those that are");
}

Data lower_in_float32(const Op& op, Call call) {
  std::optional<DType> half;
  for (Datum& input : call.inputs) {
    const auto* value = std::get_if<Value>(&input);
    if (!value || !is_half(value->dtype())) continue;
    half = value->dtype();
    input = widen(*value);
  }
  Data outputs = op.lower(call).data;
  for (Datum& output : outputs) {
    const auto* value = std::get_if<Value>(&output);
    if (half && value && value->dtype() == DType::F32) output = cast(*value, *half);
  }
  return outputs;
}

Data lower_by_parts(const Op& op, const Call& call) {
  const auto lower_part = [&](Value Complex::* which) {
    Call one = call;
    for (Datum& input : one.inputs) {
      if (holds<Complex>(input)) input = Value(std::get<Complex>(input).*which);
    }
    return op.lower(one).data;
  };
  Data outputs = lower_part(&Complex::re);
  const Data imaginary = lower_part(&Complex::im);
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = Complex{std::get<Value>(outputs[i]), std::get<Value>(imaginary[i])};
  return outputs;
}

Data lower_handled(const Op& op, Call call) {
  if (op.handling >= Handling::Plain) return op.lower(call).data;
  for (Datum& input : call.inputs) input = call.session.resolved(input);
  if (std::ranges::any_of(call.inputs, holds<Complex>)) {
    static const OpsByName kVariants = by_name(complex_variants());
    if (const Op* variant = find_in(kVariants, call.node.op)) return variant->lower(call).data;
    if (op.handling != Handling::Computes) return lower_by_parts(op, call);
  }
  return op.handling == Handling::Moves ? op.lower(call).data : lower_in_float32(op, std::move(call));
}

// A node that was not lowered may have written the resources that it was given.
void lose_resources(const Call& call, const Op* op, Poison poison) {
  if (op && op->handling < Handling::Writes) return;
  const bool writes_first = op && op->handling == Handling::Writes;
  for (const Datum& input : part(call.inputs, 0, writes_first ? 1 : SIZE_MAX)) {
    if (const auto* resource = std::get_if<Resource>(&input)) {
      call.session.write(*resource, call.session.add_fault({}, {poison, call.session.store[resource->slot]}));
    } else if (writes_first) {
      call.session.lost_writes.emplace_back(poison);
    }
  }
}

}  // namespace

std::vector<std::string> op_names() {
  std::vector<std::string> names(kRoutingOps.begin(), kRoutingOps.end());
  for (const auto& [name, op] : all_ops()) names.emplace_back(name);
  std::ranges::sort(names);
  return names;
}

std::optional<int> first_output_named(const SourceNode& node, std::string_view name) {
  const auto position_in = [&](std::string_view outputs) -> std::optional<int> {
    const std::vector<std::string_view> names = words_of(outputs);
    const auto found = std::ranges::find(names, name);
    return found == names.end() ? std::nullopt : std::optional(static_cast<int>(found - names.begin()));
  };
  if (const Op* op = find_in(all_ops(), node.op)) return position_in(op->outputs);
  if (node.op.ends_with("Switch")) return position_in("output_false output_true");
  if (node.op.ends_with("Merge")) return position_in("output value_index");
  // Parsers are not supported, but their outputs can be fed.
  const Attribute* sparse = node.op.starts_with("Parse") ? node.find("sparse_types") : nullptr;
  const std::optional<int> group = position_in("sparse_indices sparse_values sparse_shapes dense_values");
  return sparse && group ? std::optional(*group * static_cast<int>(sparse->types.size())) : std::nullopt;
}

Data lower_node(Call call) {
  static const Op kDirectCall{"", [](const Call& c) { return c.invoke(c.node.op, c.inputs); },
                              Handling::Routes};
  Session& session = call.session;
  const Op* op =
      session.graph.library.contains(call.node.op) ? &kDirectCall : find_in(all_ops(), call.node.op);
  std::optional<Poison> poison;
  try {
    if (!op) fail_unsupported(call.node);
    if (op != &kDirectCall) refuse_unknown_attributes(call.node);
    if (op->handling != Handling::Routes) poison = session.poison_in(call.inputs);
    if (!poison) return lower_handled(*op, call);
  } catch (const FatalError&) {
    throw;
  } catch (const Error& error) {
    poison = call.fault(error, call.inputs);
  } catch (const PoisonedRead& read) {
    poison = session.add_fault({}, joined(call.inputs, Data{read.poison}));
  } catch (const std::out_of_range&) {
    poison = call.fault(Error("an operand or an attribute has too few axes or elements"), call.inputs);
  }
  lose_resources(call, op, *poison);
  return {*poison};
}

}  // namespace ingot::tensorflow
