#include "ops/random.h"

#include "import/tensorflow/op_table.h"
#include "import/tensorflow/ops/shared.h"
#include "ops/movement.h"

namespace ingot::tensorflow {
namespace {

// TensorFlow's numbers for its algorithms. On a CPU, the automatic choice is Philox.
constexpr int kPhilox = 1;
constexpr int kAutomatic = 3;

// A seed of two integers is scrambled by one block under a fixed key.
RandomStream stream_of_seed(Value seed) {
  const Value words = cast(reshape(seed, {2}), DType::U64);
  const Value zero = integer_scalar(DType::U64, 0);
  const Value mixed = random_blocks(
      {integer_scalar(DType::U64, 0x02461e29'3ec8f720), take(words, 0, 0), take(words, 0, 1)}, zero);
  return {join_words(take(mixed, 0, 0), take(mixed, 0, 1)), zero,
          join_words(take(mixed, 0, 2), take(mixed, 0, 3))};
}

void require_philox(Value algorithm) {
  const int64_t code = integer_of(algorithm);
  require(code == kPhilox || code == kAutomatic, "the random number algorithm {} is not supported; Philox is",
          code);
}

// TensorFlow inlines functions, so a node has a generator for each chain of calls that leads to it.
std::string generator_name(const Call& c) {
  std::string name = fmt::format("{} {}{}", Session::kRandomState, c.scope.path, c.node.name);
  for (const Scope* scope = &c.scope; scope->caller; scope = scope->caller)
    name += " in " + scope->function->name;
  return name;
}

RandomStream stateful_stream(const Call& c, const Dim& blocks) {
  const int64_t seed = c.integer("seed", 0);
  const int64_t seed2 = c.integer("seed2", 0);
  const bool seeded = seed != 0 || seed2 != 0;
  const Resource resource =
      c.session.named_resource(seeded ? generator_name(c) : std::string(Session::kRandomState));
  // Until a write has shown it to be state, a generator has no contents.
  const bool is_new = seeded && holds<Unset>(c.session.store[resource.slot]);
  Value state =
      is_new ? constant(random_state_variable().initial) : std::get<Value>(c.session.read(resource));
  const RandomStream stream = seeded ? next_stream(state, seed, seed2, blocks) : next_stream(state);
  c.session.write(resource, state);
  return stream;
}

// The three families of ops differ in where the stream comes from. Stateful ones reserve `blocks` of theirs,
// and stateless ones have their seed at `seed_input`.
RandomStream stream_of(const Call& c, const Dim& blocks, size_t seed_input = 1) {
  if (!c.node.op.starts_with("Stateless")) return stateful_stream(c, blocks);
  if (!c.node.op.ends_with("V2")) return stream_of_seed(c[seed_input]);
  require_philox(c[3]);
  return {take(c[1], 0, 0), take(c[2], 0, 0), take(c[2], 0, 1)};
}

Op distribution(std::string_view names, Value (*draw)(const RandomStream&, const Type&),
                DType usual = DType::F32) {
  return {names,
          [=](const Call& c) {
            const Shape shape = shape_from(c[0]);
            return draw(stream_of(c, blocks_reserved_for(product(shape))), {c.dtype("dtype", usual), shape});
          },
          Handling::Plain};
}

Value draw_integers(const Call& c) {
  const Shape shape = shape_from(c[0]);
  const Value low = c[c.size() - 2];
  const Value high = c[c.size() - 1];
  check_that((low < high) | equal(size_scalar(product(shape), DType::I64), 0), "minval is not below maxval");
  return random_integers(stream_of(c, blocks_reserved_for(product(shape))), shape, low, high);
}

Value draw_categories(const Call& c) {
  const Dim samples = size_from(c[1]);
  const RandomStream stream = stream_of(c, blocks_reserved_for_categories(c[0].dim(0), samples), 2);
  return cast(random_categories(stream, c[0], samples), c.dtype("output_dtype", DType::I64));
}

Values key_and_counter(const Call& c) {
  const RandomStream stream = stream_of_seed(c[0]);
  return {expand_dims(stream.key, 0), stack({stream.counter_low, stream.counter_high}, 0),
          integer_scalar(DType::I32, kPhilox)};
}

// A tf.random.Generator's variable starts with its 128-bit counter.
Value read_and_skip(const Call& c) {
  require_philox(c[1]);
  const Value before = reshape(c.variable(), {3});
  const Value state = cast(before, DType::U64);
  const Value low = take(state, 0, 0) + cast(c[2], DType::U64) * kBlocksPerNumber;
  const Value high = take(state, 0, 1) + cast(low < take(state, 0, 0), DType::U64);
  c.session.write(c.resource(0), cast(stack({low, high, take(state, 0, 2)}, 0), DType::I64));
  return before;
}

}  // namespace

Ops random_ops() {
  using enum Handling;
  return {
      distribution("RandomUniform: seed seed2 dtype; StatelessRandomUniform StatelessRandomUniformV2: dtype",
                   random_uniform),
      distribution(
          "RandomStandardNormal: seed seed2 dtype; StatelessRandomNormal StatelessRandomNormalV2: dtype",
          random_normal),
      distribution(
          "TruncatedNormal: seed seed2 dtype; StatelessTruncatedNormal StatelessTruncatedNormalV2: dtype",
          random_truncated_normal),
      distribution("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2: dtype", random_bits,
                   DType::U64),
      {"RandomUniformInt: seed seed2; StatelessRandomUniformInt StatelessRandomUniformIntV2: dtype",
       draw_integers, Plain},
      {"Multinomial: seed seed2 output_dtype; StatelessMultinomial: output_dtype", draw_categories, Plain},
      {"StatelessRandomGetAlg", [](const Call&) { return integer_scalar(DType::I32, kPhilox); }, Plain},
      {"StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", key_and_counter, Plain,
       "key counter alg"},
      {"RngReadAndSkip", read_and_skip, Writes},
  };
}

}  // namespace ingot::tensorflow
