// Lookup tables, which are filled while the model loads.
#include <unordered_set>

#include "import/tensorflow/op_table.h"
#include "ops/maths.h"
#include "ops/movement.h"
#include "support/parse_number.h"
#include "support/text.h"

namespace ingot::tensorflow {
namespace {

Table make_table(const Datum& keys, const Datum& values) {
  const Texts string_keys = is_text(keys) ? as_texts(keys) : Texts{};
  const Value numbers = is_text(keys) ? fingerprints(string_keys) : as_kind<Value>(keys, "the keys");
  const Texts contents = is_text(values) ? as_texts(values) : Texts{{}, as_kind<Value>(values, "the values")};
  require(numbers.rank() == 1 && contents.spans.dim(0) == numbers.dim(0),
          "keys of shape {} do not fit values of shape {}", numbers.shape(), contents.shape());
  const KeyIndex index(integers_of(numbers));
  if (is_text(keys) && index.distinct_keys() != numbers.dim(0)) {
    const std::vector<std::string> strings = strings_of(string_keys);
    require(std::cmp_equal(std::unordered_set(strings.begin(), strings.end()).size(), index.distinct_keys()),
            "two keys of the table have one fingerprint");
  }
  return {index, string_keys, contents.spans, contents.heap};
}

// A column of a file, as the table's type.
Datum parsed_column(const std::vector<std::string>& cells, ElementType type, const Shape& cell_shape = {}) {
  const Shape shape = joined(Shape{std::ssize(cells)}, cell_shape);
  if (type.code == ElementType::kString) {
    const Texts texts = Texts::constants({std::ssize(cells)}, {cells.begin(), cells.end()});
    return texts.with_spans(reshape(texts.spans, shape));
  }
  require(type.real().has_value(), "a table of {} is not supported", type.name());
  Tensor numbers(*type.real(), extents_of(shape));
  for (int64_t i = 0; i < std::ssize(cells); ++i) {
    std::string_view cell = cells[i];
    cell.remove_prefix(std::min(cell.find_first_not_of(" \t+"), cell.size()));
    cell = cell.substr(0, cell.find_last_not_of(" \t") + 1);
    const auto parsed = [&]<class Number>(std::optional<Number> number) {
      require(number.has_value(), "line {} of the table's file has no {}", i + 1, type.name());
      return *number;
    };
    if (is_float(numbers.dtype())) {
      numbers.set_real(i, parsed(parse_number<double>(cell)));
    } else {
      numbers.set_integer(i, numbers.dtype() == DType::I32 ? parsed(parse_number<int32_t>(cell))
                                                           : parsed(parse_number<int64_t>(cell)));
    }
  }
  return constant(numbers);
}

Resource new_table(const Call& c) {
  const Resource table = c.session.named_resource(c.node.resource_name(c.scope.path));
  const auto [keys, values] =
      c.session.table_types[table.slot] = {c.element_type("key_dtype"), c.element_type("value_dtype")};
  c.session.unused_keys[table.slot] = c.inputs;
  // A mutable table that nothing fills is empty, but a static one is unusable.
  if (c.node.op.starts_with("Mutable") && holds<Unset>(c.session.store[table.slot])) {
    Shape shape;
    for (const DeclaredAxis& axis : c.shape("value_shape").value_or(std::vector<DeclaredAxis>()))
      shape.emplace_back(axis.size.value_or(0));
    c.session.store[table.slot] = make_table(parsed_column({}, keys), parsed_column({}, values, shape));
  }
  return table;
}

// A dense table is saved bucket by bucket, with a row of at least one value each.
Data fill_from_buckets(const Call& c, const Data& unused_keys) {
  const Shape value_shape = part(as_kind<Table>(c.session.read(c.resource(0))).values.shape(), 1);
  const Datum keys = rearranged(c.resolved(1), [](Value rows) {
    require(product(rows.shape(), 1) == 1, "a table whose keys are vectors is not supported");
    return flatten(rows);
  });
  const auto numbers_of = [&](const Datum& datum) {
    return integers_of(is_text(datum) ? fingerprints(as_texts(datum))
                                      : as_kind<Value>(c.session.resolved(datum)));
  };
  Extents unused;
  for (const Datum& key : unused_keys) unused = joined(unused, numbers_of(key));
  Extents used;
  for (int64_t bucket = 0; const int64_t key : numbers_of(keys)) {
    if (std::ranges::count(unused, key) == 0) used.push_back(bucket);
    ++bucket;
  }
  const auto in_use = [&](Value rows) { return gather(rows, {integer_vector(DType::I64, used)}, 0); };
  const auto shaped = [&](Value rows) {
    return reshape(in_use(rows), joined(Shape{std::ssize(used)}, value_shape));
  };
  c.session.write(c.resource(0), make_table(rearranged(keys, in_use), rearranged(c.resolved(2), shaped)));
  return {};
}

Data fill_table(const Call& c) {
  const Data& unused_keys = c.session.unused_keys[c.resource(0).slot];
  if (!unused_keys.empty()) return fill_from_buckets(c, unused_keys);
  c.session.write(c.resource(0), make_table(c.resolved(1), c.resolved(2)));
  return {};
}

Data fill_from_file(const Call& c) {
  constexpr int64_t kLineNumber = -1;
  constexpr int64_t kWholeLine = -2;
  const std::string delimiter = c.has_attribute("delimiter") ? c.text("delimiter") : "\t";
  require(delimiter.size() == 1, "the delimiter must be one character");
  std::string contents = c.session.graph.read_asset(c.known_text(1));
  std::erase(contents, '\r');  // As TensorFlow does, wherever one stands.
  std::vector<std::string> lines = split(contents, '\n');
  const int64_t count = c.integer("vocab_size", -1);
  require(count <= std::ssize(lines), "the table's file has {} lines, and should have {}", lines.size(),
          count);
  if (count >= 0) lines.resize(count);
  const auto column = [&](std::string_view attribute, ElementType type) {
    const int64_t index = c.integer(attribute);
    std::vector<std::string> cells;
    for (const std::string& line : lines) {
      require(!line.empty(), "line {} of the table's file is empty", cells.size() + 1);
      const std::vector<std::string> fields =
          index >= 0 ? split(line + delimiter, delimiter[0]) : std::vector<std::string>();
      require(index >= kWholeLine && index < std::ssize(fields),
              "line {} of the table's file has no column {}", cells.size() + 1, index);
      cells.push_back(index == kWholeLine ? line
                      : index == kLineNumber
                          ? std::to_string((Dim(std::ssize(cells)) + c.integer("offset", 0)).value())
                          : fields[index]);
    }
    const Datum parsed = parsed_column(cells, type);
    // TensorFlow also adds the offset to what it reads as int32, be that a key.
    const bool is_shifted = type.code == ElementType::kInt32 && index != kLineNumber;
    return is_shifted ? Datum(as_kind<Value>(parsed) + c.integer("offset", 0)) : parsed;
  };
  const auto [keys, values] = c.session.table_types[c.resource(0).slot];
  const Datum key_column = column("key_index", keys);
  c.session.write(c.resource(0), make_table(key_column, column("value_index", values)));
  return {};
}

Table table_of(const Call& c) { return as_kind<Table>(c.session.read(c.resource(0)), "the resource"); }

KeyIndex::Found find_keys(const Table& table, const Call& c) {
  if (!table.string_keys.spans) {
    require(is_integer(c[1].dtype()), "the table's keys are integers, not {}", c[1].dtype());
    return table.index.find(c[1]);
  }
  const Texts queries = c.texts_at(1);
  KeyIndex::Found found = table.index.find(fingerprints(queries));
  // Anyone can make a string with the fingerprint of another.
  const Texts candidates = table.string_keys.with_spans(gather(table.string_keys.spans, {found.places}, 0));
  found.is_present = found.is_present & equal(candidates, queries);
  return found;
}

Datum look_up_keys(const Call& c) {
  const Table table = table_of(c);
  const auto [places, is_present] = find_keys(table, c);
  const Value has_row = with_trailing_axes(is_present, table.values.rank() - 1);
  if (!table.heap) return select(has_row, gather(table.values, {places}, 0), c[2]);
  const std::vector<Texts> both = on_one_heap({{table.heap, table.values}, c.texts_at(2)});
  return both[0].with_spans(select(has_row, gather(both[0].spans, {places}, 0), both[1].spans));
}

}  // namespace

Ops table_ops() {
  using enum Handling;
  return {
      {"HashTableV2 MutableHashTableV2: container shared_name use_node_name_sharing key_dtype value_dtype; "
       "MutableHashTableOfTensorsV2: container shared_name use_node_name_sharing key_dtype value_dtype "
       "value_shape; "
       "MutableDenseHashTableV2: container shared_name use_node_name_sharing key_dtype value_dtype "
       "value_shape initial_num_buckets max_load_factor",
       new_table, Plain},
      {"InitializeTableV2 LookupTableImportV2", fill_table, Writes},
      {"InitializeTableFromTextFileV2: key_index value_index vocab_size delimiter offset", fill_from_file,
       Writes},
      {"LookupTableFindV2", look_up_keys, Plain},
      {"LookupTableSizeV2",
       [](const Call& c) { return integer_scalar(DType::I64, table_of(c).index.distinct_keys()); }, Plain},
  };
}

}  // namespace ingot::tensorflow
