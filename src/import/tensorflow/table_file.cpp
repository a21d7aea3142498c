#include "import/tensorflow/table_file.h"

#include <google/protobuf/io/coded_stream.h>
#include <leveldb/env.h>
#include <leveldb/options.h>
#include <leveldb/table.h>

#include <memory>

// LevelDB trusts the offsets and sizes of blocks, so they are checked on its way to the bytes.
namespace ingot::tensorflow {
namespace {

class TableBytes final : public leveldb::RandomAccessFile {
 public:
  explicit TableBytes(std::string_view bytes) : bytes_(bytes) {}

  leveldb::Status Read(uint64_t offset, size_t count, leveldb::Slice* result,
                       char* /*scratch*/) const override {
    constexpr size_t kBlockTrailer = 5;  // A smaller count has wrapped around.
    if (count < kBlockTrailer || offset > bytes_.size() || count > bytes_.size() - offset)
      return leveldb::Status::Corruption("a block lies outside the file");
    *result = {bytes_.data() + offset, count};
    return {};
  }

 private:
  std::string_view bytes_;
};

// The footer has no checksum, and LevelDB allocates what it asks for.
bool has_sound_footer(std::string_view bytes) {
  constexpr int kFooterBytes = 48;
  if (bytes.size() < kFooterBytes) return false;
  google::protobuf::io::CodedInputStream footer(
      reinterpret_cast<const uint8_t*>(&bytes[bytes.size() - kFooterBytes]), kFooterBytes);
  for (int i = 0; i < 4; ++i) {
    if (uint64_t offset_or_size = 0; !footer.ReadVarint64(&offset_or_size) || offset_or_size > bytes.size())
      return false;
  }
  return true;
}

}  // namespace

std::optional<std::map<std::string, std::string>> read_table(std::string_view bytes) {
  TableBytes file(bytes);
  leveldb::Options options;
  options.paranoid_checks = true;
  leveldb::Table* opened = nullptr;
  if (!has_sound_footer(bytes) || !leveldb::Table::Open(options, &file, bytes.size(), &opened).ok())
    return std::nullopt;
  const std::unique_ptr<leveldb::Table> table(opened);
  leveldb::ReadOptions verified;
  verified.verify_checksums = true;
  const std::unique_ptr<leveldb::Iterator> row(table->NewIterator(verified));
  std::map<std::string, std::string> rows;
  for (row->SeekToFirst(); row->Valid(); row->Next()) {
    // Blocks that are listed again could make a small file endless.
    if (!rows.emplace(row->key().ToString(), row->value().ToString()).second) return std::nullopt;
  }
  return row->status().ok() ? std::optional(std::move(rows)) : std::nullopt;
}

}  // namespace ingot::tensorflow
