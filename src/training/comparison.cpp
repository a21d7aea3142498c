#include "training/comparison.h"

#include <fmt/format.h>

namespace ingot::training {

double relative_change(int64_t before, int64_t after) {
  return before ? static_cast<double>(after) / static_cast<double>(before) - 1 : 0;
}

std::string_view title_of_sizes(bool is_linked) {
  return is_linked ? "Bytes that the linked binary loads"
                   : "Bytes that survive a link, estimated; --link gives the true figure";
}

void print_sizes(int64_t before, int64_t after, std::string_view what) {
  fmt::print("{:>10} {:>10} {:>+7.2f}%  {}\n", before, after, 100 * relative_change(before, after), what);
}

double Comparison::change() const { return relative_change(before.total(), after.total()); }

void Comparison::print(std::string_view title) const {
  fmt::print("{}\n{}\n", title, kSizeColumns);
  print_sizes(before.code, after.code, "code");
  print_sizes(before.unwind, after.unwind, "unwind tables");
  print_sizes(before.data, after.data, "data and symbols");
  print_sizes(before.total(), after.total(), "total");
}

nlohmann::ordered_json Comparison::to_json() const {
  const auto pair = [](int64_t old_size, int64_t size) -> nlohmann::ordered_json {
    return {{"default", old_size}, {"policy", size}, {"change", relative_change(old_size, size)}};
  };
  nlohmann::ordered_json json = pair(before.total(), after.total());
  json["code"] = pair(before.code, after.code);
  json["unwind"] = pair(before.unwind, after.unwind);
  json["data"] = pair(before.data, after.data);
  return json;
}

}  // namespace ingot::training
