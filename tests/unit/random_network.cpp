#include "random_network.h"

#include <random>

#include "ir/builder.h"
#include "ops/normalization.h"
#include "ops/windows.h"

namespace ingot {
namespace {

// The tensor between layers has the axes batch, none to two of space, and channels second or last.
class NetworkMaker {
 public:
  explicit NetworkMaker(unsigned seed)
      : random_(seed), spatial_(pick({0, 1, 1, 2, 2})), first_(below(2) == 0) {}

  Graph make() {
    Builder builder;
    Shape shape{Dim::axis("batch")};
    for (int axis = 0; axis < spatial_; ++axis) {
      const int size = spatial_ == 1 ? pick({5, 19, 50, 128, 2500}) : pick({4, 7, 12, 17});
      shape.push_back(below(5) == 0 ? Dim::axis(fmt::format("n{}", axis), 1) : size);
    }
    shape.insert(first_ ? shape.begin() + 1 : shape.end(), width());
    const Value input = builder.add_parameter({DType::F32, shape}, "x");
    Values outputs{input};
    for (int layers = 2 + below(5); layers > 0; --layers) {
      if (below(8) == 0 && outputs.size() == 1) outputs.push_back(outputs[0]);
      outputs[0] = layer(outputs[0]);
    }
    return builder.finish({input}, outputs, part(std::vector<std::string>{"y", "z"}, 0, outputs.size()));
  }

 private:
  int below(int bound) { return static_cast<int>(random_() % bound); }
  int pick(std::initializer_list<int> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }
  int width() { return spatial_ == 0 ? pick({1, 7, 33, 64, 100, 200}) : pick({1, 3, 8, 16, 20, 32, 40}); }
  int channel_axis() const { return first_ ? 1 : spatial_ + 1; }
  int space_axis(int which) const { return which + (first_ ? 2 : 1); }
  int64_t channels(Value x) const { return x.dim(channel_axis()).value(); }
  static bool is_long(const Dim& size) { return size.is_constant() && size.value() > 200; }

  Value weights(const Extents& shape, double scale) {
    Tensor tensor(DType::F32, shape);
    for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, scale * (below(2001) - 1000) / 600);
    return constant(tensor);
  }

  Value per_channel(Value x) { return along_axis(weights({channels(x)}, 0.3), channel_axis(), x.rank()); }

  Value activated(Value x) {
    switch (below(7)) {
      case 0: return x;
      case 1: return tanh(x);
      case 2: return x * sigmoid(x);
      case 3: return select(x > 0, x, expm1(minimum(x, 0)));
      default: return maximum(x, 0);
    }
  }

  Value convolved(Value x, int64_t features, int stride) {
    const bool depthwise = spatial_ > 0 && features == channels(x) && below(4) == 0;
    const bool pointwise = below(3) == 0;
    Windows windows;
    Extents shape;
    for (int which = 0; which < spatial_; ++which) {
      const int taps = pointwise ? 1 : spatial_ == 1 ? pick({2, 3, 3, 5, 7}) : pick({1, 2, 3, 3, 3, 3, 5});
      const Window window{space_axis(which), taps, stride, pick({1, 1, 1, 1, 1, 2})};
      windows.push_back(window.same(x.dim(window.axis)));
      shape.push_back(taps);
    }
    shape.push_back(depthwise ? 1 : channels(x));
    const Value filter = weights(joined(shape, Extents{features}), 1 / std::sqrt(product(shape)));
    const Value y = spatial_ == 0 ? contract(x, {0, 1}, filter, {1, 2}, {0, 2})
                                  : convolution(x, {filter, spatial_, spatial_ + 1}, windows);
    return below(5) == 0 ? y : y + per_channel(y);
  }

  Value pooled(Value x) {
    const int axis = space_axis(below(spatial_));
    const Windows windows{Window{axis, pick({2, 3}), pick({1, 2})}.same(x.dim(axis))};
    return below(2) == 0 ? max_pool(x, windows) : average_pool(x, windows);
  }

  Value attention(Value x) {
    const auto labels = [&](int place, int channel) {
      return first_ ? Axes{0, channel, place} : Axes{0, place, channel};
    };
    const int depth = width();
    const Value queries = convolved(x, depth, 1);
    const Value scores = contract(queries, labels(1, 3), convolved(x, depth, 1), labels(2, 3), {0, 1, 2});
    return contract(softmax(scores * (1.0 / depth), 2), {0, 1, 2}, x, labels(2, 3), labels(1, 3));
  }

  Value recurrent(Value x) {
    const Value state = zeros({DType::F32, {x.dim(0), width()}});
    const int64_t units = state.dim(1).value();
    const Value from_input = weights({channels(x), units}, 1 / std::sqrt(channels(x)));
    const Value from_state = weights({units, units}, 0.5 / std::sqrt(units));
    const Value bias = weights({units}, 0.3);
    const int axis = space_axis(0);
    const Value history = zeros({DType::F32, {x.dim(0), x.dim(axis), units}});
    const Values last = repeat(x.dim(axis), {state, history}, [&](Value step, const Values& now) {
      const Value next = tanh(contract(gather(x, {step}, axis), {0, 1}, from_input, {1, 2}, {0, 2}) +
                              contract(now[0], {0, 1}, from_state, {1, 2}, {0, 2}) + bias);
      return Values{next, scatter(now[1], next, {step}, std::nullopt, 1)};
    });
    return move_axis(last[1], 2, channel_axis());
  }

  Value layer(Value x) {
    const bool is_sequence = spatial_ == 1 && !is_long(x.dim(space_axis(0)));
    switch (below(12)) {
      case 0: return activated(x + convolved(x, channels(x), 1));
      case 1: return concat({x, activated(convolved(x, width(), 1))}, channel_axis());
      case 2: return standardize(x, {channel_axis()}, 0.1) * (1 + per_channel(x));
      case 3: return x * sigmoid(mean(x, {spatial_ > 0 ? space_axis(0) : 1}, true));
      case 4: return spatial_ > 0 ? pooled(x) : softmax(x, 1);
      case 5: return is_sequence ? attention(x) : activated(x);
      case 6: return is_sequence ? recurrent(x) : x * per_channel(x) + 1;
      default: {
        const int features = width();
        return activated(convolved(x, features, pick({1, 1, 1, 2})));
      }
    }
  }

  std::mt19937 random_;
  int spatial_;
  bool first_;  // Whether channels come before space.
};

}  // namespace

Graph random_network(unsigned seed) { return NetworkMaker(seed).make(); }

}  // namespace ingot
