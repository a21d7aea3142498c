#pragma once

#include <random>
#include <string>
#include <vector>

namespace google::protobuf {
class Message;
}

// Changes that keep a file well-formed, so that it gets past the parser.
namespace ingot::fuzz {

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t below(size_t limit) { return limit == 0 ? 0 : random_() % limit; }
  // Near the old value, small, or at the edge of a type.
  int64_t number(int64_t old);
  double real();
  // Replaces one element, of a guessed type.
  void change_element(void* data, size_t size);

  template <class List>
  void drop_or_repeat(List& list) {
    if (list.empty()) return;
    const size_t place = below(list.size());
    below(2) ? list.erase(list.begin() + place)
             : list.insert(list.begin() + below(list.size() + 1), list[place]);
  }

  // A field anywhere in the message. Fields called `op` or `op_type` take one of `ops`.
  void change(google::protobuf::Message& message, const std::vector<std::string>& ops = {});
  // These return nothing if the bytes are not of their format.
  std::string changed_tflite(const std::string& bytes);
  std::string changed_text(const std::string& text);

 private:
  std::mt19937_64 random_;
};

}  // namespace ingot::fuzz
