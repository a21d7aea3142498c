#include "mlgo/policy.h"

#include <fmt/ranges.h>

#include <cstring>
#include <numeric>
#include <set>

#include "runtime/cache.h"
#include "support/error.h"

namespace ingot::mlgo {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_folder(const fs::path& folder, std::string_view missing) {
  std::set<std::string> names;
  std::set<std::string> policies;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    names.insert(entry.filename());
    if (std::error_code error; fs::exists(entry / "output_spec.json", error)) policies.insert(entry);
  }
  fail("the policy {} has no {}; it holds {}{}", folder.string(), missing,
       names.empty() ? "nothing" : fmt::format("{}", fmt::join(names, ", ")),
       policies.empty() ? "" : fmt::format("; did you mean {}?", fmt::join(policies, " or ")));
}

// The SavedModel comes first: its TFLite twin may hold ops that only TensorFlow has.
fs::path model_in(const fs::path& folder) {
  require(fs::is_directory(folder), "the policy {} is not a folder", folder.string());
  if (fs::exists(folder / "saved_model.pb") || fs::exists(folder / "saved_model.pbtxt")) return folder;
  if (!fs::exists(folder / "model.tflite")) refuse_folder(folder, "model.tflite or saved_model.pb");
  return folder / "model.tflite";
}

// As in LLVM, axes of size 1 do not matter.
bool agrees(const runtime::TensorInfo& tensor, const TensorSpec& spec) {
  std::vector<int64_t> ours = tensor.shape;
  std::vector<int64_t> theirs = spec.shape;
  std::erase(ours, 1);
  std::erase(theirs, 1);
  return tensor.dtype == spec.dtype() && ours == theirs;
}

// TF-Agents gives every policy these, and LLVM leaves them 0.
bool is_bookkeeping(const std::string& name) {
  return name == "step_type" || name == "reward" || name == "discount";
}

}  // namespace

Policy::Policy(const PolicyFiles& files)
    : model_(model_in(files.folder)),
      flags_{"--reproducible", "--signature=action"},
      is_heuristic_(fs::exists(files.folder / kHeuristicMark)) {
  if (files.output_spec.empty() && !fs::exists(files.folder / "output_spec.json"))
    refuse_folder(files.folder, "output_spec.json");
  read_output_spec(files.output_spec.empty() ? files.folder / "output_spec.json" : files.output_spec);
  try {
    library_ = runtime::open_library(model_, flags_);
  } catch (const Error& error) {
    fail("cannot compile the policy {}: {}", model_.string(), error.what());
  }
  for (const runtime::TensorInfo& input : library_->inputs()) {
    std::string name = input.name;
    // An input outside the signature has its tensor's name.
    if (name.ends_with(":0") && name.starts_with(files.feed_prefix))
      name = name.substr(files.feed_prefix.size(), name.size() - files.feed_prefix.size() - 2);
    add_tensor(input, name);
  }
  require(library_->outputs().size() == outputs_.size(), "output_spec.json names a tensor twice");
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const runtime::TensorInfo& output = library_->outputs()[i];
    require(agrees(output, outputs_[i]), "output_spec.json gives '{}' as {}, but the policy computes {}{}",
            outputs_[i].name, outputs_[i].text(), output.dtype, output.shape_text());
    add_tensor(output, outputs_[i].name);
  }
}

void Policy::read_output_spec(const fs::path& file) try {
  for (const auto& entry : nlohmann::json::parse(File(file).contents())) {
    TensorSpec spec = entry.at("tensor_spec");
    flags_.push_back(fmt::format("--fetch={}:{}", spec.name, spec.port));
    spec.name = entry.at("logging_name");
    outputs_.push_back(spec);
  }
  for (const Heuristic* each : {&kInliner, &kEviction}) {
    if (!outputs_.empty() && outputs_[0].name == each->decision) heuristic_ = each;
  }
  require(heuristic_ != nullptr, "the first entry must be {} or {}", kInliner.decision, kEviction.decision);
  require(outputs_[0].type == "int64_t" && outputs_[0].bytes() == sizeof(int64_t),
          "the decision is {}, but clang takes int64[1]", outputs_[0].text());
} catch (const std::exception& error) {
  fail("{}: {}", file.string(), error.what());
}

void Policy::add_tensor(const runtime::TensorInfo& tensor, std::string name) {
  require(std::ranges::count(tensor.shape, -1) == 0,
          "the policy's '{}' has the open shape {}, but clang's are fixed", name, tensor.shape_text());
  names_.push_back(std::move(name));
  bytes_.push_back(
      std::accumulate(tensor.shape.begin(), tensor.shape.end(), tensor.element_bytes, std::multiplies()));
  tensors_.push_back(memory_.emplace_back().reserve(bytes_.back() + 1));
  std::memset(tensors_.back(), 0, bytes_.back());
}

void Policy::bind(const Header& header, uint64_t seed) {
  require(header.advice.name == heuristic_->decision, "the policy gives {}, but clang asks for {}",
          heuristic_->decision, header.advice.name);
  sources_.clear();
  Words missing;
  for (size_t i = 0; i < input_count(); ++i) {
    const runtime::TensorInfo& input = library_->inputs()[i];
    const size_t index = header.features.index_of(names_[i]);
    if (index == header.features.tensors.size()) {
      if (!is_bookkeeping(names_[i]) && !(names_[i] == kDefaultDecision && input.is_unused))
        missing.push_back(names_[i]);
      continue;
    }
    const TensorSpec& feature = header.features.tensors[index];
    require(agrees(input, feature), "the policy takes the feature '{}' as {}{}, but clang gives {}",
            names_[i], input.dtype, input.shape_text(), feature.text());
    sources_.emplace_back(i, header.features.offset_of(index));
  }
  require(missing.empty(), "the policy wants features that this clang does not give: {}",
          fmt::join(missing, ", "));
  library_->init_state(state_, seed);
}

int64_t Policy::decide(std::string_view observation) {
  for (const auto& [input, offset] : sources_)
    std::memcpy(tensors_[input], observation.data() + offset, bytes_[input]);
  if (const auto failure =
          library_->run({}, tensors_.data(), &tensors_[input_count()], state_.data(), scratch_))
    fail("the policy failed at {}", failure->text());
  return *static_cast<const int64_t*>(tensors_[input_count()]);
}

std::string Policy::extra_bytes() const {
  std::string bytes;
  for (size_t i = input_count() + 1; i < tensors_.size(); ++i)
    bytes.append(static_cast<const char*>(tensors_[i]), bytes_[i]);
  return bytes;
}

}  // namespace ingot::mlgo
