#include "import/foreign_file.h"

#include <isa-l/igzip_lib.h>
#include <zip.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "support/error.h"
#include "support/shell.h"
#include "support/text.h"
#include "support/text_file.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

// Each of these functions gives the rest of a sentence that starts "FILE is", or nothing for a file that is
// not of its kind.
using Description = std::string;

bool mentions(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}
bool has_mark_at(std::string_view head, size_t place, std::string_view mark) {
  return head.substr(std::min(place, head.size())).starts_with(mark);
}

// Nothing for binary data.
std::string_view first_words(std::string_view head) {
  const size_t start = head.find_first_not_of(" \t\r\n\xEF\xBB\xBF");
  return start != std::string_view::npos && looks_like_text(head) ? head.substr(start) : "";
}

std::string shell_word(const fs::path& path) { return quoted_for_shell(fs::absolute(path).string()); }

Description describe_stand_in(const fs::path& path, std::string_view head) {
  if (head.empty()) return "empty; download or export it again";
  if (head.starts_with("version https://git-lfs.")) {
    return fmt::format(
        "a Git LFS pointer, and not the file that it stands for; fetch that with: git -C {} lfs pull",
        shell_word(fs::absolute(path).parent_path()));
  }
  const std::string words = to_lower(std::string(first_words(head)));
  if (words.starts_with('<') && (mentions(words, "<!doctype html") || mentions(words, "<html")))
    return "an HTML page; download the file itself, by the page's link to the raw file";
  return "";
}

// What the libraries write for people to read.
Description describe_forest_dump(std::string_view head) {
  const std::string_view words = first_words(head);
  if (words.starts_with("booster[0]:") || (words.starts_with('[') && mentions(words, "\"nodeid\"")))
    return "a dump of XGBoost's trees, which lacks their objective and base score; write the model with "
           "Booster.save_model('model.json')";
  if (words.starts_with('{') && mentions(words, "\"num_tree_per_iteration\""))
    return "a dump of LightGBM's trees; write the model with Booster.save_model('model.txt')";
  return "";
}

// Keras's own files hold a Python description of the layers. Neither version reads all of the other's.
Description describe_keras(const fs::path& path, bool is_keras_3) {
  return fmt::format(
      "a Keras {0} file, which holds no graph; compile it{1} with: "
      "python -c \"import ingot, {2}; ingot.compile({2}.models.load_model({3}, compile=False), 'out')\"",
      is_keras_3 ? 3 : 2, is_keras_3 ? "" : ", once the package tf-keras is installed,",
      is_keras_3 ? "keras" : "tf_keras", quoted_for_python(path));
}

// Keras writes the root's attributes ahead of the weights. HDF5 keeps a string behind its 64-bit length.
Description describe_hdf5(const fs::path& path) {
  constexpr size_t kRoomForAttributes = 16 << 20;
  const std::string start = file_head(path, kRoomForAttributes);
  if (!mentions(start, "model_config\0"sv)) {
    return "an HDF5 file of weights or data, with no model; build the model in Keras, call load_weights with "
           "this file, and then ingot.compile(model, 'out')";
  }
  const auto has_version = [&](char length) { return mentions(start, length + std::string(7, '\0') + "3."); };
  return describe_keras(path,
                        std::ranges::any_of("\5\6\7"sv, has_version) || mentions(start, "\"DTypePolicy\""));
}

constexpr std::string_view kExportFromPyTorch =
    "load it into its model in PyTorch, and call ingot.compile(model, 'out', example_inputs)";

Description describe_torch_save() {
  return fmt::format("a pickle that torch.save wrote, which holds no graph; {}", kExportFromPyTorch);
}

std::string member_head(zip_t* archive, const char* name) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen(archive, name, 0), zip_fclose);
  std::string head(kHeadBytes, '\0');
  head.resize(file ? std::max<zip_int64_t>(zip_fread(file.get(), head.data(), head.size()), 0) : 0);
  return head;
}

Description describe_zip(const fs::path& path) {
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(zip_open(path.c_str(), ZIP_RDONLY, nullptr),
                                                               zip_discard);
  if (!archive) return "a zip archive that is truncated or damaged; download or export it again";
  std::vector<std::string_view> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive.get(), i, ZIP_FL_ENC_RAW)) names.emplace_back(name);
  }
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(names, [&](std::string_view name) { return name.ends_with(ending); });
  };
  if (has("archive_format") || has("serialized_exported_program.json")) {
    return fmt::format(
        "a PyTorch program (.pt2); compile it, once the package onnxscript is installed, with: "
        "python -c \"import ingot, torch; ingot.compile(torch.export.load({}), 'out')\"",
        quoted_for_python(path));
  }
  if (has("/constants.pkl")) {
    return fmt::format(
        "a TorchScript module, which does not tell its inputs; compile it in Python, given a tuple of "
        "example_inputs, with: "
        "ingot.compile(torch.jit.load({}), 'out', example_inputs)",
        quoted_for_python(path));
  }
  if (has("/data.pkl")) return describe_torch_save();
  if (const std::string about = member_head(archive.get(), "metadata.json"); mentions(about, "keras_version"))
    return describe_keras(path, !mentions(about, "\"keras_version\": \"2."));
  if (!names.empty() &&
      std::ranges::all_of(names, [](std::string_view name) { return name.ends_with(".npy"); }))
    return "an .npz file of NumPy arrays, and no model; the model comes first, and such a file after "
           "--inputs";
  return fmt::format("a zip archive; give the model that is in it, after: python -m zipfile -e {} unpacked",
                     shell_word(path));
}

std::string gunzipped_head(std::string head) {
  std::string inner(kHeadBytes, '\0');
  const auto state = std::make_unique<inflate_state>();
  isal_inflate_init(state.get());
  state->crc_flag = ISAL_GZIP;
  state->next_in = reinterpret_cast<uint8_t*>(head.data());
  state->avail_in = head.size();
  state->next_out = reinterpret_cast<uint8_t*>(inner.data());
  state->avail_out = inner.size();
  isal_inflate(state.get());
  inner.resize(inner.size() - state->avail_out);
  return inner;
}

bool is_tar(std::string_view head) {
  return has_mark_at(head, 257, "ustar\0"sv) || has_mark_at(head, 257, "ustar  \0"sv);
}

Description describe_archive(const fs::path& path, const std::string& head) {
  const std::string_view packer = head.starts_with("\x1f\x8b")           ? "gzip"
                                  : head.starts_with("\xfd\x37zXZ")      ? "xz"
                                  : head.starts_with("BZh")              ? "bzip2"
                                  : head.starts_with("\x28\xb5\x2f\xfd") ? "zstd"
                                                                         : "";
  const std::string inner = packer == "gzip" ? gunzipped_head(head) : "";
  if (is_tar(head) || is_tar(inner) || (!packer.empty() && path.stem().extension() == ".tar"))
    return fmt::format("a tar archive; give the model that is in it, after: tar -xf {}", shell_word(path));
  if (packer.empty()) return "";
  return fmt::format("compressed with {0}; give the file 'unpacked', after: {0} -dc < {1} > unpacked", packer,
                     shell_word(path));
}

Description describe_by_mark(const fs::path& path, std::string_view head) {
  if (head.starts_with("PK\3\4") || head.starts_with("PK\5\6")) return describe_zip(path);
  if (head.starts_with("\x89HDF")) return describe_hdf5(path);
  if (head.starts_with("\x93NUMPY"))
    return "a NumPy array (.npy), and no model; the model comes first, and an .npz file of arrays after "
           "--inputs";
  if (head.starts_with("root\0"sv)) {
    return fmt::format(
        "a ROOT file, which Ingot does not read. For a network, give the ONNX, TFLite or TensorFlow file "
        "that it was made from, and its events as an .npz file. For a GBRForest, give what this writes in a "
        "Python that has ROOT: python -m ingot.gbrforest {} forest.xml",
        shell_word(path));
  }
  if (head.starts_with("\x80\x02\x8a\x0a")) return describe_torch_save();
  if (head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5)
    return "a Python pickle, which only Python can load; load it there, and give the model to ingot.compile";
  if (has_mark_at(head, 4, "\0\0\0\0{\""sv))
    return fmt::format("a safetensors file, which holds weights and no graph; {}", kExportFromPyTorch);
  if (head.starts_with("GGUF"))
    return "a GGUF file, which holds weights and no graph; export the model that it was made from to ONNX";
  if (has_mark_at(head, 4, "ORTM"))
    return "in ONNX Runtime's own format; give the .onnx file that it was made from";
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF"))
    return fmt::format(
        "text in UTF-16; give the file 'converted', after: iconv -f UTF-16 -t UTF-8 {} > converted",
        shell_word(path));
  if (head.starts_with("\177ELF")) return "compiled code; give the model that it was made from";
  const std::string_view words = first_words(head);
  if (words.starts_with('{') || words.starts_with("<?xml"))
    return fmt::format(
        "{} text; give a SavedModel, a GraphDef, a TFLite or ONNX file, or a forest of TMVA, XGBoost or "
        "LightGBM",
        words[0] == '{' ? "JSON" : "XML");
  return "";
}

void refuse_if_described(const fs::path& path, const Description& description) {
  require(description.empty(), "{} is {}", path.string(), description);
}

}  // namespace

void refuse_stand_in(const fs::path& path) {
  if (fs::is_regular_file(path)) refuse_if_described(path, describe_stand_in(path, file_head(path)));
}

void refuse_foreign_model(const fs::path& path) {
  refuse_stand_in(path);
  const std::string head = file_head(path);
  // What comes before that mark is an offset, which could look like another format's.
  if (has_mark_at(head, 4, "TFL3")) return;
  refuse_if_described(path, describe_forest_dump(head));
  refuse_if_described(path, describe_by_mark(path, head));
  refuse_if_described(path, describe_archive(path, head));
}

std::string quoted_for_python(const fs::path& path) {
  const bool fits = path.string().find_first_of("'\"`$\\!\n") == std::string::npos;
  return fmt::format("'{}'", fits ? path.string() : "FILE");
}

}  // namespace ingot
