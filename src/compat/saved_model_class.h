#pragma once

#include "compat/xla_class.h"
#include "support/staged_files.h"

namespace ingot::compat {

struct AotFlags {
  std::string tag_set = "serve";
  std::string checkpoint;
  std::string variables;
  ClassTarget target;
};

// The key that cmsml gives an input in a signature for one batch size.
std::string key_for_batch(const std::string& key, int64_t batch);

// One signature of a SavedModel, to be compiled into classes.
class SavedModelSignature {
 public:
  SavedModelSignature(const std::filesystem::path& folder, const std::string& key, const AotFlags& flags);

  struct Names {
    std::string prefix;  // The path of the files, without their endings.
    std::string cpp_class;
  };
  // No size may be unknown.
  CompiledClass compile(const Names& names) const;
  // In each class every unknown size is its batch size, and the inputs have cmsml's keys.
  std::map<int64_t, CompiledClass> compile(const std::map<int64_t, Names>& batches) const;

 private:
  // A batch size of 0 stands for none.
  std::vector<CompiledClass> compile_imported(Imported imported,
                                              const std::map<int64_t, Names>& batches) const;
  Imported import_with(const std::function<DeclaredAxis(size_t position)>& unknown_axis) const;

  std::unique_ptr<Model> model_;
  ImportOptions options_;
  ClassTarget target_;
  Signature signature_;
};

// Stages the files of `saved_model_cli aot_compile_cpu`. `stem` is their path within the staged folder.
void stage_class(const CompiledClass& compiled, const StagedFiles& files, const std::filesystem::path& stem,
                 const std::filesystem::path& library_folder);

// The files of classes in a folder, whose stems are `pattern` with any batch size for its {}.
std::vector<std::filesystem::path> files_for_batches(const std::filesystem::path& folder,
                                                     const std::string& pattern);

}  // namespace ingot::compat
