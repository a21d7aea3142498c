#include "import/onnx/faults.h"

namespace ingot::onnx {

Poison Faults::add(std::optional<Obstacle> obstacle, const Data& causes) {
  Fault& fault = faults_.emplace_back(Fault{std::move(obstacle), {}});
  for (const Datum& cause : causes) {
    if (const auto* poison = std::get_if<Poison>(&cause)) fault.causes.push_back(poison->fault);
  }
  return {static_cast<int>(faults_.size()) - 1};
}

std::optional<Poison> Faults::poison_in(const Data& data) {
  const auto is_poison = [](const Datum& datum) { return std::holds_alternative<Poison>(datum); };
  return std::ranges::any_of(data, is_poison) ? std::optional(add({}, data)) : std::nullopt;
}

std::vector<Obstacle> Faults::behind(Poison poison) const {
  std::vector<bool> reached(faults_.size());
  reached[poison.fault] = true;
  for (int i = poison.fault; i >= 0; --i) {
    if (!reached[i]) continue;
    for (const int cause : faults_[i].causes) reached[cause] = true;
  }
  std::vector<Obstacle> obstacles;
  std::set<std::string> texts;
  for (size_t i = 0; i < faults_.size(); ++i) {
    const std::optional<Obstacle>& obstacle = faults_[i].obstacle;
    if (reached[i] && obstacle && texts.insert(obstacle->text()).second) obstacles.push_back(*obstacle);
  }
  return obstacles;
}

}  // namespace ingot::onnx
