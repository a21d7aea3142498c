#include "import/tensorflow/checkpoint.h"

#include <google/protobuf/io/coded_stream.h>
#include <isa-l/crc.h>

#include <bit>
#include <fstream>
#include <set>
#include <sstream>

#include "import/foreign_file.h"
#include "import/tensorflow/table_file.h"
#include "tensorflow/tensorflow.pb.h"

namespace ingot::tensorflow {
namespace {

constexpr int64_t kChunkBytes = 1 << 20;

// CRC-32C, masked as bundles store it.
class Checksum {
 public:
  void add(void* bytes, size_t size) {
    state_ = crc32_iscsi(static_cast<unsigned char*>(bytes), static_cast<int>(size), state_);
  }
  uint32_t masked() const { return std::rotr(~state_, 15) + 0xA282EAD8; }

 private:
  uint32_t state_ = ~0U;
};

// Strings start with their lengths as varints, which the checksum takes as uint32. Gives the bytes that they
// fill.
int64_t add_string_lengths(std::istream& file, int64_t size, int64_t count, Checksum& checksum) {
  constexpr int kLongestVarint = 5;
  std::vector<uint8_t> bytes(
      std::min({size, std::min(count, size) * kLongestVarint, limits::kConstantBytes}));
  file.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes));
  google::protobuf::io::CodedInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  for (uint32_t length = 0; count > 0 && stream.ReadVarint32(&length); --count)
    checksum.add(&length, sizeof length);
  return stream.CurrentPosition();
}

// As many leading one-bits as the code has bytes, and then the value; -1 is 0x7F.
void append_ordered(std::string& key, int64_t value) {
  if (value < 0) return key.push_back('\x7F');
  const int size = static_cast<int>(std::bit_width(static_cast<uint64_t>(value))) / 7 + 1;
  require(size <= 8, "the checkpoint is damaged: a slice reaches to {}", value);
  const uint64_t code = static_cast<uint64_t>(value) | ((uint64_t{1} << size) - 1) << (7 * size);
  for (int byte = size; byte-- > 0;) key.push_back(static_cast<char>(code >> (8 * byte)));
}

std::string slice_key(const std::string& name, const Extents& starts, const Extents& lengths) {
  std::string key = '\0' + name + '\0' + "\x01\x01" + static_cast<char>(starts.size());
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    append_ordered(key, starts[axis]);
    append_ordered(key, lengths[axis]);
  }
  return key;
}

// Axes after the box's are taken whole.
Tensor box_of(const Tensor& whole, const Extents& starts, const Extents& lengths) {
  require(std::ssize(starts) <= whole.rank(), "a slice of a variable has too many axes");
  Extents shape = whole.shape();
  int64_t offset = 0;
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    require(starts[axis] >= 0 && starts[axis] <= shape[axis] && lengths[axis] <= shape[axis] - starts[axis],
            "a slice lies outside its variable");
    shape[axis] = lengths[axis] < 0 ? shape[axis] - starts[axis] : lengths[axis];
    offset += starts[axis] * whole.strides()[axis];
  }
  return whole.view(shape, whole.strides(), offset);
}

std::pair<Extents, Extents> starts_and_lengths(const std::string& slice) {
  Extents starts;
  Extents lengths;
  std::istringstream ranges(slice.substr(slice.rfind(' ') + 1));
  for (std::string range; std::getline(ranges, range, ':');) {
    starts.push_back(0);
    lengths.push_back(-1);
    char comma = 0;
    require(range == "-" || std::istringstream(range) >> starts.back() >> comma >> lengths.back(),
            "'{}' is not a slice of a variable", slice);
  }
  return {starts, lengths};
}

// The keys of slices hold binary codes around the name.
std::string printable(const std::string& key) {
  return key.starts_with('\0') ? key.substr(1, key.find('\0', 1) - 1) : key;
}

}  // namespace

Checkpoint::Checkpoint(std::filesystem::path prefix) : prefix_(std::move(prefix)) {
  read_index();
  for (const auto& [key, entry] : entries_) verify(key, entry);
}

void Checkpoint::read_index() {
  const std::string path = prefix_.string() + ".index";
  require(std::filesystem::is_regular_file(path), "{} is missing, and with it the model's variables", path);
  refuse_stand_in(path);
  const auto check = [&](bool good) { require(good, "{} is truncated or damaged", path); };
  require(std::filesystem::file_size(path) <= limits::kProtobufBytes, "{} is over the limit of 2 GiB", path);
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  auto rows = read_table(bytes.view());
  proto::BundleHeader header;
  check(rows && rows->contains("") && header.ParseFromString(rows->extract("").mapped()));
  require(header.endianness() == 0, "{} was written on a big-endian machine", path);
  shards_ = header.num_shards();
  for (const auto& [key, value] : *rows) {
    proto::BundleEntry stored;
    check(stored.ParseFromString(value));
    Entry entry{{stored.dtype()}, {}, stored.shard_id(), stored.offset(), stored.size(), stored.crc32c(), {}};
    for (const auto& dim : stored.shape().dim()) entry.shape.push_back(dim.size());
    check(entry.offset >= 0 && entry.size >= 0 &&
          std::ranges::all_of(entry.shape, [](int64_t n) { return n >= 0; }));
    for (const auto& slice : stored.slices()) {
      Box& box = entry.slices.emplace_back();
      for (const auto& extent : slice.extent()) {
        box.starts.push_back(extent.start());
        box.lengths.push_back(extent.has_length() ? extent.length() : -1);
      }
    }
    entries_[key] = std::move(entry);
  }
}

std::vector<std::filesystem::path> Checkpoint::files() const {
  std::set<std::filesystem::path> paths{prefix_.string() + ".index"};
  for (const auto& [key, entry] : entries_) {
    if (entry.slices.empty()) paths.insert(shard_path(entry.shard));
  }
  return {paths.begin(), paths.end()};
}

std::filesystem::path Checkpoint::shard_path(int shard) const {
  return fmt::format("{}.data-{:05}-of-{:05}", prefix_.string(), shard, shards_);
}

void Checkpoint::verify(const std::string& key, const Entry& entry) const {
  const bool is_string = entry.type.code == ElementType::kString;
  if (!entry.slices.empty() || !(is_string || entry.type.real() || entry.type.complex_part())) return;
  const std::string path = shard_path(entry.shard).string();
  require(std::filesystem::is_regular_file(path), "{} is missing, and with it the model's variables", path);
  // Only a shard that fails is suspect: a sound one may hold any bytes.
  const bool is_long_enough =
      entry.size <= static_cast<int64_t>(std::filesystem::file_size(path)) - entry.offset;
  if (!is_long_enough) refuse_stand_in(path);
  require(is_long_enough, "{} is truncated: it ends before the variable '{}' does", path, printable(key));
  tensors_.open(path);  // What is read later must be what is checked now.
  std::ifstream file(path, std::ios::binary);
  Checksum checksum;
  int64_t done =
      is_string ? add_string_lengths(file.seekg(entry.offset), entry.size, product(entry.shape), checksum)
                : 0;
  file.seekg(entry.offset + done);
  std::vector<char> chunk(std::min(entry.size, kChunkBytes));
  for (; done < entry.size; done += kChunkBytes) {
    file.read(chunk.data(), std::min(entry.size - done, kChunkBytes));
    checksum.add(chunk.data(), file.gcount());
  }
  if (checksum.masked() != entry.checksum) refuse_stand_in(path);
  require(checksum.masked() == entry.checksum, "{} is damaged: the checksum of the variable '{}' fails", path,
          printable(key));
}

const Checkpoint::Entry& Checkpoint::entry_of(const std::string& key) const {
  const auto found = entries_.find(key);
  require(found != entries_.end(), "the checkpoint has no variable '{}'", printable(key));
  return found->second;
}

// `element` is the shape of one element: [2] for complex numbers.
Tensor Checkpoint::load(const std::string& key, DType dtype, const Extents& element) const {
  const Entry& entry = entry_of(key);
  const Extents shape = joined(entry.shape, element);
  const auto check = [&](bool good) {
    require(good, "the checkpoint's variable '{}' is damaged", printable(key));
  };
  if (entry.slices.empty()) {
    check(Dim(product(shape)) * size_of(dtype) == entry.size);
    return tensors_.read(dtype, shape, shard_path(entry.shard), entry.offset);
  }
  require(product(shape) <= limits::kConstantBytes / size_of(dtype),
          "the variable '{}' must be put together from slices, and is over the limit of 1 GiB for that",
          printable(key));
  Tensor tensor(dtype, shape);
  int64_t filled = 0;
  for (const Box& box : entry.slices) {
    const Tensor piece = load(slice_key(key, box.starts, box.lengths), dtype, element);
    Tensor place = box_of(tensor, box.starts, box.lengths);
    check(piece.shape() == place.shape());
    place.assign(piece);
    filled += piece.size();
  }
  check(filled == tensor.size());
  return tensor;
}

// They are stored as their lengths, a checksum of those, and their bytes.
std::vector<std::string> Checkpoint::read_strings(const std::string& key) const {
  constexpr int kChecksumBytes = 4;
  const Entry& entry = entry_of(key);
  require(entry.type.code == ElementType::kString && entry.slices.empty() &&
              entry.size <= limits::kConstantBytes && product(entry.shape) <= entry.size,
          "the checkpoint's '{}' is not a whole tensor of strings under 1 GiB", printable(key));
  std::string bytes(entry.size, '\0');
  std::ifstream(shard_path(entry.shard), std::ios::binary).seekg(entry.offset).read(bytes.data(), entry.size);
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(entry.size));
  std::vector<int> lengths(product(entry.shape));
  std::vector<std::string> strings;
  const auto read_length = [&](int& length) { return stream.ReadVarintSizeAsInt(&length); };
  const auto read_string = [&](int length) { return stream.ReadString(&strings.emplace_back(), length); };
  require(std::ranges::all_of(lengths, read_length) && stream.Skip(kChecksumBytes) &&
              std::ranges::all_of(lengths, read_string),
          "the checkpoint's '{}' is damaged", printable(key));
  return strings;
}

std::string Checkpoint::read_text(const std::string& key) const {
  require(entry_of(key).shape.empty(), "the checkpoint's '{}' is not one string", key);
  return read_strings(key)[0];
}

const Literal& Checkpoint::read(const std::string& key, const std::string& slice) const {
  if (const auto found = loaded_.find({key, slice}); found != loaded_.end()) return found->second;
  const Entry& entry = entry_of(key);
  Literal literal{.type = entry.type, .shape = entry.shape};
  const std::optional<DType> complex = entry.type.complex_part();
  if (const std::optional<DType> dtype = complex ? complex : entry.type.real()) {
    const auto [starts, lengths] = starts_and_lengths(slice);
    const bool is_stored = std::ranges::count(entry.slices, Box{starts, lengths}) > 0 && !slice.empty();
    Tensor tensor =
        load(is_stored ? slice_key(key, starts, lengths) : key, *dtype, complex ? Extents{2} : Extents{});
    require(tensor.rank() >= std::ssize(entry.shape), "the checkpoint's variable '{}' is damaged",
            printable(key));
    if (!slice.empty() && !is_stored) tensor = box_of(tensor, starts, lengths).dense();
    literal.shape = part(tensor.shape(), 0, entry.shape.size());
    literal.values = tensor.reshaped({tensor.size()});
  }
  if (entry.type.code == ElementType::kString) {
    if (slice.empty() && entry.slices.empty()) {
      literal.strings = read_strings(key);
    } else {
      literal.defect = "a variable of strings that is saved in slices is not supported";
    }
  }
  return loaded_[{key, slice}] = std::move(literal);
}

}  // namespace ingot::tensorflow
