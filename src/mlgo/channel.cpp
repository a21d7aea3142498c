#include "mlgo/channel.h"

#include "support/error.h"

namespace ingot::mlgo {

std::string ChannelReader::take(std::string_view bytes) {
  constexpr size_t kLongestLine = 1 << 20;
  std::string replies;
  std::string_view rest = pending_ += bytes;
  for (;;) {
    // Tensors may hold any byte, so they are read by length.
    const size_t end = awaits_observation_ ? observation_bytes_ : rest.find('\n');
    require(awaits_observation_ || std::min(end, rest.size()) <= kLongestLine, "clang sent an endless line");
    if (end >= rest.size()) break;
    require(rest[end] == '\n', "clang sent an observation of another size than its header gives");
    if (std::exchange(awaits_observation_, false)) {
      const int64_t decision = advisor_.decide(rest.substr(0, end));
      replies.append(reinterpret_cast<const char*>(&decision), sizeof decision);
    } else {
      take_line(rest.substr(0, end));
    }
    rest.remove_prefix(end + 1);
  }
  pending_.erase(0, pending_.size() - rest.size());
  return replies;
}

void ChannelReader::take_line(std::string_view line) try {
  if (line.starts_with(R"({"observation":)")) {
    require(has_context_, "clang sent an observation outside any context");
    awaits_observation_ = true;
    return;
  }
  const auto record = nlohmann::json::parse(line);
  if (record.contains("context")) {
    require(has_header_, "clang sent a context before its header");
    has_context_ = true;
    return advisor_.start_context(record.at("context"));
  }
  const Header header{{record.at("features")}, record.at("advice")};
  require(header.advice.type == "int64_t" && header.advice.bytes() == sizeof(int64_t),
          "clang asks for {}, not one int64", header.advice.text());
  observation_bytes_ = header.features.bytes();
  has_header_ = true;
  has_context_ = false;
  advisor_.start_module(header);
} catch (const nlohmann::json::exception& error) {
  fail("cannot read clang's message: {}", error.what());
}

}  // namespace ingot::mlgo
