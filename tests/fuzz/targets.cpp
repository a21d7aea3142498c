// libFuzzer's entry points. --target=NAME chooses the reader. An Error is the right answer to a bad file;
// anything else that is thrown is a finding.
#include <google/protobuf/stubs/logging.h>
#include <unistd.h>
#include <zip.h>

#include <fstream>

#include "bundle.h"
#include "compat/aot_config.h"
#include "import/tensorflow/compile_config.h"
#include "ir/allowance.h"
#include "ir/verifier.h"
#include "loops/verifier.h"
#include "mlgo/channel.h"
#include "onnx/onnx.pb.h"
#include "passes/passes.h"
#include "schedule/cpu/plan.h"
#include "tensorflow/tensorflow.pb.h"
#include "tools/npz.h"
#include "training/linking.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace ingot::fuzz {
namespace {

namespace fs = std::filesystem;

const fs::path& scratch_folder() {
  static const fs::path folder = fs::temp_directory_path() / fmt::format("ingot-fuzz-{}", getpid());
  return folder;
}

fs::path saved(const std::string& name, std::string_view bytes) {
  fs::path path = scratch_folder() / name;
  fs::remove(path);  // Some file systems flush a file that is truncated.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

// All that `compile` does before LLVM.
void plan_model(const fs::path& path) {
  const std::unique_ptr<Model> model = open_model(path);
  // The sanitizers make the work that a model is really allowed look like a hang.
  const Allowance less([] { return 4 << 20; });
  model->signatures({});
  Imported imported = import_model(*model, {.outlines = true});
  if (!imported.graph) return;
  Graph graph = std::move(*imported.graph);
  verify(graph);
  for (const Pass& pass : passes()) graph = pass.run(graph);
  verify(graph);
  loops::Program program = loops::lower(graph, cpu::preferences());
  verify(program);
  verify(cpu::make_plan(std::move(program), {}));
}

void read_saved_model(const std::string& bytes) {
  const Bundle bundle(bytes);
  saved("saved_model.pb", bundle.graph);
  saved("variables/variables.index", bundle.index);
  saved("variables/variables.data-00000-of-00001", bundle.data);
  plan_model(scratch_folder());
}

// A bare array is put into an archive, since a changed one would fail its checksum.
void read_arrays(const std::string& bytes) {
  const bool is_archive = bytes.starts_with("PK");
  const fs::path path = saved("in.npz", bytes);
  if (!is_archive) {
    zip_t* archive = zip_open(path.c_str(), ZIP_TRUNCATE, nullptr);
    zip_file_add(archive, "x.npy", zip_source_buffer(archive, bytes.data(), bytes.size(), 0), 0);
    expect(zip_close(archive) == 0, "an archive can be written");
  }
  for (const auto& [name, array] : open_npz(path)) {
    const Tensor whole = array.read();
    if (whole.rank() == 0 || whole.size() == 0) continue;
    const auto next = array.rows(scratch_folder());
    std::string streamed;
    for (const int64_t count : {whole.shape()[0] / 2, whole.shape()[0] - whole.shape()[0] / 2}) {
      const Tensor rows = next(count);
      streamed.append(reinterpret_cast<const char*>(rows.data()), rows.bytes());
    }
    expect(streamed == std::string_view(reinterpret_cast<const char*>(whole.data()), whole.bytes()),
           "the rows make up the array");
  }
}

void read_configs(const std::string& bytes) {
  const fs::path path = saved("config", bytes);
  try {
    compat::read_aot_config(path);
  } catch (const Error&) {
    tensorflow::read_compile_config(path);
  }
}

void read_channel(const std::string& bytes) {
  struct Checker final : mlgo::Advisor {
    mlgo::Layout features;

    void start_module(const mlgo::Header& header) override { features = header.features; }
    void start_context(const std::string& /*name*/) override {}
    int64_t decide(std::string_view observation) override {
      expect(observation.size() == features.bytes(), "an observation has the size of its features");
      return std::ranges::count(observation, '\0');
    }
  } checker;
  const std::string at_once = mlgo::ChannelReader(checker).take(bytes);
  mlgo::ChannelReader reader(checker);
  std::string replies;
  for (size_t at = 0, step = 1 + bytes.size() % 13; at < bytes.size(); at += step)
    replies += reader.take(std::string_view(bytes).substr(at, step));
  expect(replies == at_once, "the size of the pieces does not matter");
}

void read_elf(const std::string& bytes) {
  const training::ObjectFile object(bytes, 1);
  const training::Objects objects{&object, &object};
  const training::LinkRules rules = rules_of(training::Binary(bytes), objects, true);
  expect(link(objects, rules).bytes.unwind <= link(objects, {}).bytes.unwind,
         "dropping what is unused adds nothing");
}

// The procedures that objects get, on a record whose memory ends where it does.
void read_example(const std::string& bytes) {
  using namespace procedures;
  const auto array = [](auto& list) { return Array{list.data(), std::ssize(list)}; };
  std::vector<char> record(bytes.begin(), bytes.end());
  std::vector<char> keys{'a', 'b', 'c'};
  Extents span{std::ssize(record)};
  Extents key_spans{1, int64_t{1} << kSpanBits | 1, int64_t{2} << kSpanBits | 1};
  Extents kinds{1, 2, 3};
  Extents found(2 * keys.size());
  ingot_find_features(
      std::array{array(record), array(span), array(keys), array(key_spans), array(kinds), array(found)}
          .data());
  for (size_t key = 0; key < keys.size(); ++key) {
    Extents list{found[key]};
    Extents settings{kinds[key], 0};
    Extents values(std::max<int64_t>(found[keys.size() + key], 0));
    ingot_read_features(std::array{array(record), array(list), array(settings), array(values)}.data());
    if (static_cast<FeatureKind>(kinds[key]) != FeatureKind::Bytes) continue;
    for (const int64_t text : values)
      expect((text >> kSpanBits) + (text & UINT32_MAX) <= std::ssize(record), "a string lies in its record");
    Extents numbers(2 * values.size());
    Extents format{52, 11};
    ingot_read_decimals(std::array{array(record), array(values), array(format), array(numbers)}.data());
  }
}

template <class Proto>
std::string changed_message(Mutator& mutator, const std::string& bytes, const char* format) {
  static const auto ops = supported_ops();
  const google::protobuf::LogSilencer quiet;
  Proto message;
  if (!message.ParseFromString(bytes)) return mutator.changed_text(bytes);
  message.DiscardUnknownFields();
  mutator.change(message, ops.at(format));
  return message.SerializeAsString();
}

std::string changed_saved_model(Mutator& mutator, const std::string& bytes) {
  Bundle bundle(bytes);
  bundle.graph = changed_message<tensorflow::proto::SavedModel>(mutator, bundle.graph, "tensorflow");
  return bundle.bytes();
}

std::string changed_checkpoint(Mutator& mutator, const std::string& bytes) {
  Bundle bundle(bytes);
  mutator.below(4) == 0 ? mutator.change_element(bundle.index.data(), bundle.index.size())
                        : bundle.change_checkpoint(mutator);
  return bundle.bytes();
}

// Keeps the length in front of a header right.
std::string changed_array(Mutator& mutator, const std::string& bytes) {
  constexpr size_t kStart = 10;
  const size_t end = bytes.find('\n', kStart);
  if (bytes.starts_with("PK") || end == std::string::npos) return "";
  const std::string header = mutator.changed_text(bytes.substr(kStart, end - kStart)) + '\n';
  return bytes.substr(0, kStart - 2) + static_cast<char>(header.size()) +
         static_cast<char>(header.size() >> 8) + header + bytes.substr(end + 1);
}

// A binary form keeps its lengths.
std::string changed_forest(Mutator& mutator, std::string bytes) {
  if (bytes.find('\0') == std::string::npos) return mutator.changed_text(bytes);
  mutator.change_element(bytes.data(), bytes.size());
  return bytes;
}

struct Target {
  std::string_view name;
  void (*read)(const std::string&);
  std::function<std::string(Mutator&, const std::string&)> change;
};

const Target& target_named(std::string_view name) {
  static const Target targets[] = {
      {"graph_def", [](const std::string& bytes) { plan_model(saved("model.pb", bytes)); },
       [](Mutator& mutator, const std::string& bytes) {
         return changed_message<tensorflow::proto::GraphDef>(mutator, bytes, "tensorflow");
       }},
      {"saved_model", read_saved_model, changed_saved_model},
      {"checkpoint", read_saved_model, changed_checkpoint},
      {"onnx", [](const std::string& bytes) { plan_model(saved("model.onnx", bytes)); },
       [](Mutator& mutator, const std::string& bytes) {
         return changed_message<onnx::proto::Model>(mutator, bytes, "onnx");
       }},
      {"tflite", [](const std::string& bytes) { plan_model(saved("model.tflite", bytes)); },
       &Mutator::changed_tflite},
      {"forest", [](const std::string& bytes) { plan_model(saved("forest", bytes)); }, changed_forest},
      {"example", read_example, [](Mutator&, const std::string&) { return std::string(); }},
      {"npz", read_arrays, changed_array},
      {"config", read_configs, &Mutator::changed_text},
      {"channel", read_channel, &Mutator::changed_text},
      {"elf", read_elf, [](Mutator&, const std::string&) { return std::string(); }},
  };
  const auto* found = std::ranges::find(targets, name, &Target::name);
  require(found != std::end(targets), "there is no --target={}", name);
  return *found;
}

const Target* chosen_target = nullptr;

}  // namespace
}  // namespace ingot::fuzz

extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  using namespace ingot::fuzz;
  constexpr std::string_view kFlag = "--target=";
  std::string_view name;
  for (const std::string_view word : std::span(*words, *count)) {
    if (word.starts_with(kFlag)) name = word.substr(kFlag.size());
  }
  chosen_target = &target_named(name);
  fs::create_directories(scratch_folder() / "variables");
  return std::atexit([] { fs::remove_all(scratch_folder()); });
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    ingot::fuzz::chosen_target->read({data, data + size});
  } catch (const ingot::Error&) {
    return 0;
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  ingot::fuzz::Mutator mutator(seed);
  const std::string changed =
      mutator.below(5) == 0 ? "" : ingot::fuzz::chosen_target->change(mutator, {data, data + size});
  if (changed.empty() || changed.size() > max_size) return LLVMFuzzerMutate(data, size, max_size);
  return changed.copy(reinterpret_cast<char*>(data), changed.size());
}
