// TMVA's transformations of the variables. Each rounds to float32 where TMVA does, since cuts follow. Of the
// parameters for each class, a reader takes the last, which are for all together.
#include <map>
#include <numbers>

#include "import/forest/numbers.h"
#include "import/forest/tmva.h"
#include "ops/maths.h"

namespace ingot::forest::tmva {
namespace {

Xml last_child(Xml node, const char* name) {
  const Xml last = node.last_child();
  const Xml found = std::string_view(last.name()) == name ? last : last.previous_sibling(name);
  require(!found.empty(), "the transformation {} lacks its <{}>", node.attribute("Name").value(), name);
  return found;
}

std::vector<double> numbers_inside(Xml node, int64_t count) {
  return numbers_in<double>(node.child_value(), count, fmt::format("a <{}>", node.name()));
}

Value times_matrix(Value x, Xml matrix, const Axes& labels) {
  const int64_t count = x.dim(1).value();
  return cast(
      contract(x, {0, 2}, real_constant(DType::F64, {count, count}, numbers_inside(matrix, count * count)),
               labels, {0, 1}),
      DType::F32);
}

// A cumulative distribution, which TMVA samples at the centres of even bins and interpolates again.
struct Distribution {
  static constexpr int64_t kBins = 10'000;
  static constexpr double kLeast = 1e-12;
  double low, high;

  Distribution(Xml pdf, Tensor& samples, int64_t first) {
    require(number_at(pdf, "InterpolMethod") == 1 && number_at(pdf, "MaxNSmooth") <= 0 &&
                number_at(pdf, "MinNSmooth") <= 0,
            "the transformation Gauss is supported only with straight lines and no smoothing");
    const Xml histogram = pdf.child("Histogram");
    const int64_t count = histogram.attribute("NBins").as_int();
    require(count >= 2, "the transformation Gauss has a histogram of {} bins", count);
    std::vector<double> heights = numbers_inside(histogram, count);
    for (double& height : heights) height = static_cast<float>(height);
    std::vector<double> edges;
    if (number_at(histogram, "HasEquidistantBins") == 0)
      edges = numbers_inside(pdf.child("HistogramBinning"), count + 1);
    const double start = number_at(histogram, "XMin");
    const double step = (number_at(histogram, "XMax") - start) / static_cast<double>(count);
    while (std::ssize(edges) <= count) edges.push_back(start + static_cast<double>(edges.size()) * step);
    std::vector<double> centres;
    for (int64_t bin = 0; bin < count; ++bin)
      centres.push_back(edges[bin] + 0.5 * (edges[bin + 1] - edges[bin]));
    low = edges.front();
    high = edges.back();
    for (int64_t bin = 0, own = 0, holder = 0; bin < kBins; ++bin) {
      const double x = low + static_cast<double>(bin) * width() + 0.5 * width();
      while (own + 1 < count && centres[own + 1] <= x) ++own;
      while (holder + 1 < count && edges[holder + 1] <= x) ++holder;
      const int64_t other = own == 0 || (x > centres[own] && own + 1 < count) ? own + 1 : own - 1;
      const double y = heights[own] +
                       (x - centres[own]) * (heights[own] - heights[other]) / (centres[own] - centres[other]);
      samples.set_real(first + bin, std::max(y <= kLeast ? heights[holder] : y, kLeast));
    }
  }

  double width() const { return (high - low) / kBins; }
};

// Winitzki's estimate, and Halley's steps on the tail that keeps its precision.
Value inverse_erf(Value x) {
  constexpr double kShape = 0.147;
  const Value tail = 1 - abs(x);
  const Value logarithm = log1p(-square(x));
  const Value half = 2 / (std::numbers::pi * kShape) + logarithm / 2;
  Value root = sqrt(maximum(sqrt(square(half) - logarithm / kShape) - half, 0));
  for (int step = 0; step < 2; ++step) {
    const Value error = select(abs(x) < 0.5, erf(root) - abs(x), tail - erfc(root));
    const Value newton = error * exp(square(root)) / (2 * std::numbers::inv_sqrtpi);
    root = root - newton / (1 + root * newton);
  }
  return copy_sign(root, x);
}

Value made_gaussian(Xml node, Value variables) {
  constexpr int64_t kBins = Distribution::kBins;
  const int64_t count = variables.dim(1).value();
  Tensor samples(DType::F32, {count * kBins});
  std::vector<double> lows, spans, widths;
  for (const Xml variable : node.children("Variable")) {
    require(std::ssize(lows) < count, "the transformation Gauss has too many variables");
    const Distribution distribution(variable.last_child().child("PDF"), samples, std::ssize(lows) * kBins);
    lows.push_back(distribution.low);
    spans.push_back(distribution.high - distribution.low);
    widths.push_back(distribution.width());
  }
  require(std::ssize(lows) == count, "the transformation Gauss has too few variables");
  const auto [low, span, width] = std::array{real_vector(DType::F64, lows), real_vector(DType::F64, spans),
                                             real_vector(DType::F64, widths)};
  const Value x = cast(variables, DType::F64);
  const auto centre = [&](Value bin) { return low + cast(bin, DType::F64) * width + 0.5 * width; };
  const auto height = [&](Value bin) {
    return cast(gather(constant(samples), {bin + iota(DType::I32, count) * kBins}, 0), DType::F64);
  };
  const Value place = kBins * (x - low) / span;
  const Value bin = cast(select(place < kBins - 1, maximum(place, 0), kBins - 1), DType::I32);
  const Value other = select(equal(bin, 0) | ((x > centre(bin)) & (bin < kBins - 1)), bin + 1, bin - 1);
  const Value found =
      height(bin) + (x - centre(bin)) * (height(bin) - height(other)) / (centre(bin) - centre(other));
  const Value share = clip(select(found >= Distribution::kLeast, found, 0), 1e-9, 1 - 1e-9);
  if (std::string_view(node.attribute("FlatOrGauss").value()) == "Flat") return cast(share, DType::F32);
  return cast(1.414213562 * inverse_erf(clip(2 * share - 1, -0.99999999, 0.99999999)), DType::F32);
}

class Transformer {
 public:
  Transformer(Xml setup, Value x) : result{x}, count_(x.dim(1).value()) {
    int64_t place = 0;
    for (const Xml variable : setup.child("Variables").children("Variable")) {
      for (const char* key : {"Label", "Expression"}) places_.emplace(variable.attribute(key).value(), place);
      ++place;
    }
  }

  void apply(Xml node) {
    const std::string name = node.attribute("Name").value();
    if (name == "Id" || name == "Identity") return;
    const std::vector<int64_t> sources = selected(node, "Input");
    const std::vector<int64_t> targets = selected(node, "Output");
    const bool has_target = std::ranges::count(sources, kTarget) > 0;
    require(!has_target || (name == "Normalize" && !std::exchange(has_target_, true)),
            "the transformation {} of the target is not supported; one Normalize is", name);
    std::vector<int64_t> variables = sources;
    std::erase(variables, kTarget);
    Value x = gather(result.variables, {integer_vector(DType::I32, variables)}, 1);
    if (name == "Normalize") {
      x = normalized(node, x, sources);
    } else if (name == "Decorrelation") {
      x = times_matrix(cast(x, DType::F64), last_child(node, "Matrix"), {1, 2});
    } else if (name == "PCA") {
      const Value means =
          real_vector(DType::F64, numbers_inside(last_child(node, "Statistics"), std::ssize(variables)));
      x = times_matrix(cast(x, DType::F64) - means, last_child(node, "Eigenvectors"), {2, 1});
    } else if (name == "Gauss" || name == "Uniform") {
      x = made_gaussian(node, x);
    } else {
      require(name == "Rearrange", "the transformation '{}' is not supported", name);
    }
    put(x, targets);
  }

  Transformed result;

 private:
  static constexpr int64_t kTarget = -1;

  // Old files have no selection, and transform everything.
  std::vector<int64_t> selected(Xml node, const char* side) const {
    std::vector<int64_t> places;
    if (!node.child("Selection")) {
      for (int64_t i = 0; i < count_; ++i) places.push_back(i);
      if (node.attribute("NTargets").as_int() > 0) places.push_back(kTarget);
      return places;
    }
    const Xml list = node.child("Selection").child(side) ? node.child("Selection").child(side)
                                                         : node.child("Selection").child("Input");
    for (const Xml entry : list.children()) {
      const std::string_view type = entry.attribute("Type").value();
      auto found = places_.find(entry.attribute("Label").value());
      if (found == places_.end()) found = places_.find(entry.attribute("Expression").value());
      require(type == "Target" || (type == "Variable" && found != places_.end()),
              "a transformation of the {} '{}' is not supported", type, entry.attribute("Label").value());
      places.push_back(type == "Target" ? kTarget : found->second);
    }
    return places;
  }

  void put(Value x, std::vector<int64_t> places) {
    std::erase(places, kTarget);
    require(x.dim(1) == std::ssize(places), "a transformation has {} inputs and {} outputs", x.dim(1),
            places.size());
    std::vector<int64_t> sources;
    for (int64_t i = 0; i < count_; ++i) sources.push_back(std::ssize(places) + i);
    for (int64_t i = 0; i < std::ssize(places); ++i) sources[places[i]] = i;
    const bool replaces_all =
        std::ssize(places) == count_ && std::ranges::equal(sources, axis_range(0, static_cast<int>(count_)));
    result.variables =
        replaces_all ? x : gather(concat({x, result.variables}, 1), {integer_vector(DType::I32, sources)}, 1);
  }

  Value normalized(Xml node, Value x, const std::vector<int64_t>& sources) {
    require(std::string_view(node.attribute("UseOffsetOrNot").value()) != "NoOffset",
            "the transformation Normalize with NoOffset is not supported");
    std::vector<double> lows, scales;
    size_t place = 0;
    for (const Xml list : last_child(node, "Class").children()) {
      for (const Xml range : list.children()) {
        require(place < sources.size(), "the transformation Normalize has too many ranges");
        const auto low = static_cast<float>(number_at(range, "Min"));
        const auto scale = static_cast<float>(1.0 / (static_cast<float>(number_at(range, "Max")) - low));
        if (sources[place++] == kTarget) {
          result.restore_target = [low, scale](Value target) { return low + (target + 1) / (scale * 2); };
          continue;
        }
        lows.push_back(low);
        scales.push_back(scale);
      }
    }
    require(place == sources.size(), "the transformation Normalize has too few ranges");
    return (x - real_vector(DType::F32, lows)) * real_vector(DType::F32, scales) * 2 - 1;
  }

  int64_t count_;
  std::map<std::string, int64_t> places_;
  bool has_target_ = false;
};

}  // namespace

Transformed transform(Xml setup, Value x) {
  constexpr int kMostTransformations = 32;
  Transformer transformer(setup, x);
  int count = 0;
  for (const Xml node : setup.child("Transformations").children("Transform")) {
    require(++count <= kMostTransformations, "it has more than {} transformations", kMostTransformations);
    transformer.apply(node);
  }
  return transformer.result;
}

}  // namespace ingot::forest::tmva
