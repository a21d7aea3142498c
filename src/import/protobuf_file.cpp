#include "import/protobuf_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <google/protobuf/message.h>
#include <google/protobuf/stubs/logging.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <fstream>

#include "import/bulk_fields.h"
#include "import/foreign_file.h"
#include "ir/limits.h"
#include "support/error.h"

namespace ingot {
namespace {

struct FirstSyntaxError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (text.empty()) text = fmt::format("line {}: {}", line + 1, message);
  }
  std::string text;
};

}  // namespace

std::shared_ptr<const ModelFile> read_message(const std::filesystem::path& path, std::string_view what,
                                              google::protobuf::Message& message, UnknownFields unknown) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr int kDeepestNesting = 100;
  refuse_stand_in(path);
  const std::string head = file_head(path);
  require(!head.empty(), "{} is empty", path.string());
  require(
      !std::filesystem::is_regular_file(path) || std::filesystem::file_size(path) <= limits::kProtobufBytes,
      "{} is over the limit of 2 GiB for {}", path.string(), what);
  const google::protobuf::LogSilencer quiet;
  std::shared_ptr<const ModelFile> file = ModelFile::open(path);
  const int start = head.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  if (!looks_like_text(head)) {
    require(parse_without_bulk(*file, start, message), "{} is truncated or damaged, or is not {}",
            path.string(), what);
    return file;
  }
  std::ifstream text(path, std::ios::binary);
  text.ignore(start);
  google::protobuf::io::IstreamInputStream stream(&text, 1 << 16);
  FirstSyntaxError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(unknown == UnknownFields::Skip);
  parser.SetRecursionLimit(kDeepestNesting);
  parser.RecordErrorsTo(&error);
  const bool parsed = unknown == UnknownFields::Skip
                          ? parser.Parse(&stream, &message)
                          : parser.ParseFromString(typed_text(path).substr(start), &message);
  require(parsed, "{} is truncated or damaged, or is not {} in text form: {}", path.string(), what,
          error.text);
  return file;
}

}  // namespace ingot
