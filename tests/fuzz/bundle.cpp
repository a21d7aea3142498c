#include "bundle.h"

#include <isa-l/crc.h>
#include <leveldb/env.h>
#include <leveldb/table_builder.h>

#include <bit>

#include "import/tensorflow/table_file.h"
#include "support/error.h"
#include "tensorflow/tensorflow.pb.h"

namespace ingot::fuzz {
namespace {

constexpr std::string_view kSeparator = "\n--next file--\n";

struct StringFile final : leveldb::WritableFile {
  std::string bytes;

  leveldb::Status Append(const leveldb::Slice& data) override { return bytes += data.ToString(), Flush(); }
  leveldb::Status Close() override { return {}; }
  leveldb::Status Flush() override { return {}; }
  leveldb::Status Sync() override { return {}; }
};

}  // namespace

Bundle::Bundle(std::string_view bytes) {
  for (std::string* file : {&graph, &index, &data}) {
    *file = bytes.substr(0, bytes.find(kSeparator));
    bytes.remove_prefix(std::min(bytes.size(), file->size() + kSeparator.size()));
  }
}

std::string Bundle::bytes() const { return fmt::format("{1}{0}{2}{0}{3}", kSeparator, graph, index, data); }

void Bundle::change_checkpoint(Mutator& mutator) {
  auto rows = tensorflow::read_table(index).value_or(std::map<std::string, std::string>());
  if (rows.empty()) return;
  const auto chosen = std::next(rows.begin(), static_cast<ptrdiff_t>(mutator.below(rows.size())));
  if (mutator.below(5) == 0) mutator.change_element(data.data(), data.size());
  StringFile file;
  leveldb::TableBuilder builder({}, &file);
  for (const auto& [key, value] : rows) {
    const bool is_chosen = key == chosen->first;
    tensorflow::proto::BundleEntry entry;
    if (is_chosen && mutator.below(10) == 0) continue;
    if (key.empty() || !entry.ParseFromString(value)) {
      builder.Add(key, is_chosen ? mutator.changed_text(value) : value);
      continue;
    }
    if (is_chosen) mutator.change(entry);
    if (entry.dtype() != tensorflow::proto::DT_STRING && static_cast<size_t>(entry.offset()) <= data.size()) {
      std::string part = data.substr(entry.offset(), entry.size());
      const uint32_t sum =
          ~crc32_iscsi(reinterpret_cast<unsigned char*>(part.data()), static_cast<int>(part.size()), ~0U);
      entry.set_crc32c(std::rotr(sum, 15) + 0xA282EAD8);
    }
    builder.Add(key, entry.SerializeAsString());
  }
  expect(builder.Finish().ok(), "a table can be built in memory");
  index = file.bytes;
}

}  // namespace ingot::fuzz
