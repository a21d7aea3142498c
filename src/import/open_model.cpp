// Chooses the importer for a file.
#include "import/import.h"
#include "import/onnx/model.h"
#include "import/tensorflow/model.h"
#include "import/text_file.h"
#include "import/tflite/model.h"

namespace ingot {
namespace {

// Keras's own files hold a Python description of the layers, and no graph.
void refuse_keras(const std::filesystem::path& path) {
  if (path.extension() != ".keras" && !file_head(path).starts_with("\x89HDF")) return;
  const bool fits_in_quotes = path.string().find_first_of("'\"`$\\!\n") == std::string::npos;
  fail(
      "{} is a Keras file, which holds no graph; export it with: "
      "python -c \"import keras; keras.models.load_model('{}', compile=False).export('saved_model')\"",
      path.string(), fits_in_quotes ? path.string() : "FILE");
}

}  // namespace

std::unique_ptr<Model> open_model(const std::filesystem::path& path) {
  try {
    require(std::filesystem::exists(path), "{} does not exist", path.string());
    if (!std::filesystem::is_directory(path)) {
      require(std::filesystem::is_regular_file(path), "{} is not a file or a folder", path.string());
      refuse_keras(path);
      if (tflite::is_model(path)) return tflite::open(path);
      if (onnx::is_model(path)) return onnx::open(path);
    }
    return tensorflow::open(path);
  } catch (const std::filesystem::filesystem_error& error) {
    fail("cannot read {}: {}", error.path1().string(), error.code().message());
  }
}

std::map<std::string, std::vector<std::string>> supported_ops() {
  return {{"tensorflow", tensorflow::op_names()}, {"tflite", tflite::op_names()}, {"onnx", onnx::op_names()}};
}

}  // namespace ingot
