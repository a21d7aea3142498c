#include "training/learning_curve.h"

#include <fmt/format.h>

#include <cmath>

namespace ingot::training {
namespace {

using Point = LearningCurve::Point;

// Places points in a square from 0 to 1, with the smallest size at the bottom.
struct Frame {
  explicit Frame(const LearningCurve& curve) {
    for (const auto* points : {&curve.search, &curve.policy}) {
      for (const Point& point : *points) {
        compiles = std::max(compiles, point.compiles);
        top = std::max(top, std::ceil(100 * point.change));
        bottom = std::min(bottom, std::floor(100 * point.change));
      }
    }
  }

  double across(const Point& point) const {
    return static_cast<double>(point.compiles) / static_cast<double>(compiles);
  }
  double down(const Point& point) const { return (top - 100 * point.change) / (top - bottom); }
  std::string label_at(double down) const { return fmt::format("{:+.1f}%", top - down * (top - bottom)); }

  size_t compiles = 1;
  double top = 0, bottom = -1;  // In percent.
};

}  // namespace

std::string LearningCurve::as_text() const {
  constexpr int kColumns = 64;
  constexpr int kRows = 11;
  const Frame frame(*this);
  std::vector<std::string> rows(kRows, std::string(kColumns, ' '));
  for (const auto& [points, mark] : {std::pair{&search, '.'}, {&policy, 'o'}}) {
    for (const Point& point : *points)
      rows[std::lround(frame.down(point) * (kRows - 1))][std::lround(frame.across(point) * (kColumns - 1))] =
          mark;
  }
  std::string text = "Change in size:  o the policy  . the search that it imitates\n";
  for (int i = 0; i < kRows; ++i) {
    rows[i].erase(rows[i].find_last_not_of(' ') + 1);
    text += fmt::format("{:>7} |{}\n", i % 2 == 0 ? frame.label_at(i / (kRows - 1.0)) : "", rows[i]);
  }
  return text + fmt::format("{:>9}{:-<{}}\n{:>10}{:>{}}\n", '+', "", kColumns, 0,
                            fmt::format("{} compiles", frame.compiles), kColumns - 1);
}

std::string LearningCurve::as_svg() const {
  constexpr double kLeft = 70;
  constexpr double kTop = 40;
  constexpr double kWidth = 540;
  constexpr double kHeight = 270;
  const Frame frame(*this);
  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 360" font-family="sans-serif" font-size="13">
<rect width="660" height="360" fill="white"/>
<text x="70" y="22">Change in size: <tspan fill="#c2410c">the policy</tspan>, and <tspan fill="#64748b">the search that it imitates</tspan></text>
<text x="340" y="350" text-anchor="middle">Compiles</text>
)";
  for (int tick = 0; tick <= 5; ++tick) {
    svg += fmt::format(
        R"(<path d="M{0} {1}h{2}" stroke="#e2e8f0"/><text x="{3}" y="{1}" dy="4" text-anchor="end">{4}</text>)"
        R"(<text x="{5}" y="{6}" text-anchor="middle">{7}</text>)"
        "\n",
        kLeft, kTop + kHeight * tick / 5, kWidth, kLeft - 8, frame.label_at(tick / 5.0),
        kLeft + kWidth * tick / 5, kTop + kHeight + 20, frame.compiles * tick / 5);
  }
  for (const auto& [points, colour] : {std::pair{&search, "#64748b"}, {&policy, "#c2410c"}}) {
    svg += fmt::format(R"(<polyline fill="none" stroke="{}" stroke-width="2" points=")", colour);
    for (const Point& point : *points)
      svg += fmt::format("{:.1f},{:.1f} ", kLeft + kWidth * frame.across(point),
                         kTop + kHeight * frame.down(point));
    svg += "\"/>\n";
  }
  return svg + "</svg>\n";
}

}  // namespace ingot::training
