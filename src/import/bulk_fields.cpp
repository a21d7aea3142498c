#include "import/bulk_fields.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message.h>
#include <google/protobuf/wire_format_lite.h>

#include <map>

#include "support/error.h"

namespace ingot {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedInputStream;
using WireFormat = google::protobuf::internal::WireFormatLite;

struct Stretch {
  int64_t start, end;

  int64_t bytes() const { return end - start; }
};

class StretchInput final : public google::protobuf::io::CopyingInputStream {
 public:
  StretchInput(const ModelFile& file, Stretch stretch) : file_(file), left_(stretch) {}

  int Read(void* buffer, int size) override {
    const int64_t start = left_.start;
    const int count = Skip(size);
    file_.read(start, count, buffer);
    return count;
  }
  int Skip(int count) override {
    const int64_t skipped = std::min<int64_t>(count, left_.bytes());
    left_.start += skipped;
    return static_cast<int>(skipped);
  }

 private:
  const ModelFile& file_;
  Stretch left_;
};

struct StretchReader {
  StretchReader(const ModelFile& file, Stretch stretch) : input(file, stretch) {}

  StretchInput input;
  google::protobuf::io::CopyingInputStreamAdaptor buffered{&input};
  CodedInputStream coded{&buffered};
};

struct LargeField {
  int number;
  int64_t tag_offset;
  Stretch contents;
  bool is_alone = false;  // No other field of its message has its number.
};

// None if the message is damaged.
std::optional<std::vector<LargeField>> large_fields_in(const ModelFile& file, Stretch message) {
  StretchReader reader(file, message);
  CodedInputStream& coded = reader.coded;
  const auto position = [&] { return message.start + coded.CurrentPosition(); };
  std::vector<LargeField> large;
  std::map<int, int> occurrences;
  while (position() < message.end) {
    const int64_t tag_offset = position();
    const uint32_t tag = coded.ReadTag();
    const int number = WireFormat::GetTagFieldNumber(tag);
    // Only the fields that a format has can matter, and a file could have millions of others.
    constexpr int kGreatestKnownNumber = 255;
    ++occurrences[std::min(number, kGreatestKnownNumber + 1)];
    int bytes = 0;
    const bool is_sound = WireFormat::GetTagWireType(tag) == WireFormat::WIRETYPE_LENGTH_DELIMITED
                              ? coded.ReadVarintSizeAsInt(&bytes) && coded.Skip(bytes)
                              : WireFormat::SkipField(&coded, tag);
    if (!is_sound) return std::nullopt;
    if (bytes >= Tensor::kSmallestDeferred)
      large.push_back({number, tag_offset, {position() - bytes, position()}});
  }
  for (LargeField& field : large) field.is_alone = occurrences[field.number] == 1;
  return large;
}

bool holds_elements(const FieldDescriptor& field) {
  return field.name() == "raw_data" || field.name() == "tensor_content" ||
         (field.is_packable() && field.name() != "dims" && field.name() != "left_in_file");
}

bool merge_whole(const ModelFile& file, Stretch stretch, int depth, google::protobuf::Message& message) {
  if (stretch.bytes() == 0) return true;
  StretchReader reader(file, stretch);
  reader.coded.SetRecursionLimit(CodedInputStream::GetDefaultRecursionLimit() - depth);
  return message.MergeFromCodedStream(&reader.coded) && reader.coded.ConsumedEntireMessage();
}

// Protobuf parses all but the large fields. It also gets those that it would join with another, or replace.
bool merge_without_bulk(const ModelFile& file, Stretch stretch, int depth,
                        google::protobuf::Message& message) {
  const auto large = large_fields_in(file, stretch);
  if (!large || depth > CodedInputStream::GetDefaultRecursionLimit()) return false;
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  const FieldDescriptor* left_in_file = message.GetDescriptor()->FindFieldByName("left_in_file");
  for (const LargeField& found : *large) {
    const FieldDescriptor* field = message.GetDescriptor()->FindFieldByNumber(found.number);
    const bool is_message =
        field && field->type() == FieldDescriptor::TYPE_MESSAGE && (found.is_alone || field->is_repeated());
    const bool is_bulk =
        field && left_in_file && large->size() == 1 && found.is_alone && holds_elements(*field);
    if (field && !is_message && !is_bulk) continue;
    if (!merge_whole(file, {stretch.start, found.tag_offset}, depth, message)) return false;
    stretch.start = found.contents.end;
    if (is_bulk) {
      for (const int64_t word : {int64_t{found.number}, found.contents.start, found.contents.bytes()})
        reflection.AddInt64(&message, left_in_file, word);
    } else if (is_message) {
      google::protobuf::Message* inner = field->is_repeated() ? reflection.AddMessage(&message, field)
                                                              : reflection.MutableMessage(&message, field);
      if (!merge_without_bulk(file, found.contents, depth + 1, *inner)) return false;
    }
  }
  return merge_whole(file, stretch, depth, message);
}

}  // namespace

bool parse_without_bulk(const ModelFile& file, int64_t start, google::protobuf::Message& message) {
  return merge_without_bulk(file, {start, file.size()}, 0, message);
}

BulkField::BulkField(const ModelFile& file, int64_t offset, int64_t bytes)
    : file_(file), offset_(offset), bytes_(bytes) {
  require(offset >= 0 && bytes >= 0 && bytes <= file.size() - offset, "a tensor lies outside its file");
}

Tensor BulkField::as_bytes(DType dtype, const Extents& shape) const {
  Tensor::require_filled(dtype, shape, bytes_);
  return file_.tensor_at(offset_, dtype, shape);
}

Tensor BulkField::as_list(DType dtype) const {
  if (is_float(dtype)) return as_bytes(dtype, {bytes_ / size_of(dtype)});
  const auto for_each_number = [&](const auto& take) {
    StretchReader reader(file_, {offset_, offset_ + bytes_});
    for (uint64_t number = 0; reader.coded.CurrentPosition() < bytes_; take(static_cast<int64_t>(number)))
      require(reader.coded.ReadVarint64(&number), "the list of a tensor's elements is damaged");
  };
  int64_t count = 0;
  for_each_number([&](int64_t) { ++count; });
  Tensor numbers(dtype, {count});
  int64_t next = 0;
  for_each_number([&](int64_t number) { numbers.set_integer(next++, number); });
  return numbers;
}

}  // namespace ingot
