#include "driver/npz.h"

#include <zip.h>

#include <charconv>
#include <deque>

#include "emit/staged_files.h"
#include "ir/error.h"

namespace ingot {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr std::string_view kSuffix = ".npy";

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(const std::filesystem::path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail("cannot open {} as an .npz file: {}", path.string(), reason);
}

// NumPy's code for a type, without the byte order. It has no bfloat16, and saves that as two raw bytes.
std::string type_code(DType dtype) {
  const char kind = dtype == DType::Bool   ? 'b'
                    : dtype == DType::BF16 ? 'V'
                    : is_float(dtype)      ? 'f'
                    : is_signed(dtype)     ? 'i'
                                           : 'u';
  return fmt::format("{}{}", kind, size_of(dtype));
}

// The header is a Python dict; this gives the text after a key, from its first `open` to the next `close`.
std::string_view header_field(std::string_view header, std::string_view key, char open, char close) {
  const size_t found = header.find(key);
  const size_t start = found == std::string_view::npos ? found : header.find(open, found + key.size());
  const size_t end = start == std::string_view::npos ? start : header.find(close, start + 1);
  require(end != std::string_view::npos, "its header has no {}", key);
  return header.substr(start + 1, end - start - 1);
}

Extents parse_shape(std::string_view text) {
  Extents shape;
  for (size_t at = 0; (at = text.find_first_not_of(", L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(text.begin() + at, text.end(), shape.emplace_back());
    require(error == std::errc() && shape.back() >= 0 && std::ssize(shape) <= limits::kRank,
            "its shape is not valid");
    at = end - text.begin();
  }
  return shape;
}

DType parse_type(std::string_view description) {
  for (int i = 0; i <= static_cast<int>(DType::F64) && !description.empty(); ++i) {
    if (description.substr(1) == type_code(static_cast<DType>(i))) return static_cast<DType>(i);
  }
  fail("its type '{}' is not a bool, an integer or a float", description);
}

// Grows with the data that is really there, not with the size that the archive claims.
std::string read_entry(zip_t* archive, zip_uint64_t index) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) fail("{}", zip_strerror(archive));
  std::string contents;
  std::vector<char> block(1 << 16);
  for (zip_int64_t count = 0; (count = zip_fread(file.get(), block.data(), block.size())) != 0;) {
    if (count < 0) fail("{}", zip_file_strerror(file.get()));
    contents.append(block.data(), count);
  }
  return contents;
}

std::string format_npy(const Tensor& tensor) {
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                   size_of(tensor.dtype()) == 1 ? '|' : '<', type_code(tensor.dtype()),
                                   fmt::join(tensor.shape(), ", "), tensor.rank() == 1 ? "," : "");
  header.append(63 - (kMagic.size() + 4 + header.size()) % 64, ' ') += '\n';
  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  const Tensor dense = tensor.dense();
  return (bytes + header).append(reinterpret_cast<const char*>(dense.data()), dense.bytes());
}

}  // namespace

Tensor parse_npy(std::string_view bytes) {
  require(bytes.size() >= kMagic.size() + 6 && bytes.starts_with(kMagic), "it is not a NumPy array");
  const size_t length_bytes = bytes[kMagic.size()] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, bytes.data() + kMagic.size() + 2, length_bytes);
  bytes.remove_prefix(kMagic.size() + 2 + length_bytes);
  require(length <= bytes.size(), "it is cut short");
  const std::string_view header = bytes.substr(0, length);

  const std::string_view description = header_field(header, "'descr'", '\'', '\'');
  const DType dtype = parse_type(description);
  Extents shape = parse_shape(header_field(header, "'shape'", '(', ')'));
  const bool column_major =
      header_field(header, "'fortran_order'", ':', ',').find("True") != std::string_view::npos;
  if (column_major) std::ranges::reverse(shape);
  Tensor tensor = Tensor::from_bytes(dtype, shape, bytes.substr(length));
  for (int64_t at = 0, end = tensor.bytes(); description[0] == '>' && at < end; at += size_of(dtype)) {
    std::reverse(tensor.data() + at, tensor.data() + at + size_of(dtype));
  }
  if (!column_major) return tensor;
  return tensor.view({shape.rbegin(), shape.rend()}, {tensor.strides().rbegin(), tensor.strides().rend()}, 0)
      .dense();
}

Arrays read_npz(const std::filesystem::path& path) {
  const Archive archive = open_archive(path, ZIP_RDONLY);
  Arrays arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* entry = zip_get_name(archive.get(), i, ZIP_FL_ENC_RAW);
    std::string name = entry ? entry : "";
    if (name.ends_with(kSuffix)) name.resize(name.size() - kSuffix.size());
    try {
      require(arrays.emplace(name, parse_npy(read_entry(archive.get(), i))).second, "it occurs twice");
    } catch (const Error& error) {
      fail("cannot read the array '{}' in {}: {}", name, path.string(), error.what());
    }
  }
  return arrays;
}

void write_npz(const std::filesystem::path& path, const Arrays& arrays) {
  require(path.has_filename(), "cannot write {}: it names a folder", path.string());
  const StagedFiles files(path.parent_path());
  Archive archive = open_archive(files.path_for(path.filename()), ZIP_CREATE | ZIP_EXCL);
  const auto check = [&](bool done) {
    if (!done) fail("cannot write {}: {}", path.string(), zip_strerror(archive.get()));
  };
  std::deque<std::string> contents;  // libzip reads them when it closes.
  for (const auto& [name, tensor] : arrays) {
    const std::string& bytes = contents.emplace_back(format_npy(tensor));
    zip_source_t* source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index =
        zip_file_add(archive.get(), (name + std::string(kSuffix)).c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();
  files.commit();
}

}  // namespace ingot
