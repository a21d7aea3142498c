#include "import/forest/model.h"

#include <zlib.h>

#include "import/forest/source.h"
#include "import/inputs.h"
#include "ir/builder.h"
#include "ops/maths.h"
#include "support/text_file.h"

namespace ingot::forest {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

// Up to so many bytes of a file, which may be gzipped, and whether it is intact that far.
std::pair<std::string, bool> unpacked(const fs::path& path, int64_t most) {
  constexpr int64_t kPiece = 1 << 20;
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rbe"), gzclose);
  require(file != nullptr, "cannot read {}", path.string());
  std::string contents;
  contents.reserve(std::min<uintmax_t>(fs::file_size(path), most) + kPiece);
  for (int count = 1; count > 0 && std::ssize(contents) < most;) {
    const size_t size = contents.size();
    contents.resize(std::min<size_t>(size + kPiece, most));
    count = gzread(file.get(), &contents[size], static_cast<unsigned>(contents.size() - size));
    contents.resize(size + std::max(count, 0));
  }
  int error = Z_OK;
  gzerror(file.get(), &error);
  return {std::move(contents), error == Z_OK};
}

struct Format {
  std::string_view name, title;
  Source (*read)(std::string);
};

// The old binary form may have no mark. Its objective and booster follow 136 bytes of numbers, behind their
// lengths.
bool is_old_xgboost(std::string_view head) {
  constexpr size_t kNumbers = 136;
  const std::string_view names = head.substr(std::min(kNumbers, head.size()), 80);
  return head.starts_with("binf") ||
         (names.substr(0, 8).find("\0\0\0"sv) != std::string::npos &&
          std::ranges::any_of(
              std::array{"\6\0\0\0\0\0\0\0gbtree"sv, "\4\0\0\0\0\0\0\0dart"sv, "\10\0\0\0\0\0\0\0gblinear"sv},
              [&](std::string_view booster) { return names.find(booster) != std::string::npos; }));
}

std::optional<Format> format_of(const fs::path& path) {
  const std::string head = unpacked(path, kHeadBytes).first;
  const std::string_view words =
      std::string_view(head).substr(std::min(head.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), head.size()));
  const auto mentions = [&](std::string_view part) { return head.find(part) != std::string::npos; };
  if (words.starts_with('<') && mentions("<MethodSetup")) return Format{"tmva", "TMVA XML", read_tmva};
  if (head.starts_with("{L") && mentions("\7learner"))
    return Format{"xgboost", "XGBoost UBJSON", read_xgboost_ubjson};
  if (words.starts_with('{') && mentions("\"learner\""))
    return Format{"xgboost", "XGBoost JSON", read_xgboost_json};
  if (words.starts_with("tree") && mentions("num_class="))
    return Format{"lightgbm", "LightGBM text", read_lightgbm};
  if (is_old_xgboost(head)) return Format{"xgboost", "XGBoost's old binary form", read_xgboost_binary};
  return std::nullopt;
}

class ForestModel : public Model {
 public:
  ForestModel(const fs::path& path, const Format& format) : path_(path), format_(format) {
    auto [contents, is_intact] = unpacked(path, limits::kForestBytes + 1);
    require(std::ssize(contents) <= limits::kForestBytes, "{} is over the limit of 4 GB for a forest",
            path.string());
    require(is_intact, "{} is a gzip file that is truncated or damaged; download or export it again",
            path.string());
    naming_file([&, &contents = contents] {
      source_ = format.read(std::move(contents));
      require(source_.features > 0 && source_.features <= limits::kFeatures,
              "it has {} features, and may have 1 to {}", source_.features, limits::kFeatures);
    });
  }

  std::string format() const override { return std::string(format_.name); }
  std::vector<fs::path> files() const override { return {path_}; }

  std::vector<Signature> signatures(const ImportOptions&) const override {
    return {{.inputs = {{"x", "float32", rows_of(source_.features)}},
             .outputs = {{"y", "float32", rows_of(source_.outputs)}}}};
  }

  Imported lower(const ImportOptions& options, InputDeclarer& inputs) const override {
    require(options.signature.empty() && options.tags.empty(), "a forest has no signatures and no tags");
    for (const Feed& feed : options.feeds)
      require(feed.name == "x", "--feed {}: a forest's only input is x", feed.name);
    const std::vector<std::string> names =
        options.fetches.empty() ? std::vector<std::string>{"y"} : options.fetches;
    for (const std::string& name : names) {
      require(name == "y" || name == "margin" || name == "leaves",
              "--fetch {}: a forest has y, margin and leaves", name);
      require(std::ranges::count(names, name) == 1, "--fetch {} is given twice", name);
    }
    const Value x = inputs.declare("x", DType::F32, rows_of(source_.features));
    Builder::current().set_origin(source_.kind);
    Values results;
    naming_file([&] {
      const Scores scores = source_.score(x);
      for (const std::string& name : names)
        results.push_back(name == "leaves" ? scores.leaves()
                                           : cast(name == "y" ? scores.y : scores.margin, DType::F32));
    });
    Imported imported{
        .graph = Builder::current().finish(x.as<Parameter>() ? Values{x} : Values{}, results, names),
        .ops = {{source_.kind, 1}}};
    imported.graph->feature_names = source_.feature_names;
    if (options.outlines) {
      imported.outline.emplace().add_input("x", "x");
      imported.outline->add(
          {.name = source_.kind, .op = "forest", .origin = source_.kind, .reads = {"x"}, .writes = {"y"}});
    }
    return imported;
  }

 private:
  static DeclaredShape rows_of(int64_t width) { return std::vector<DeclaredAxis>{{}, {width, ""}}; }

  void naming_file(const std::function<void()>& body) const {
    try {
      body();
    } catch (const Error& error) {
      throw Error(fmt::format("{} ({}): {}", path_.string(), format_.title, error.what()), error.needs());
    }
  }

  fs::path path_;
  Format format_;
  Source source_;
};

}  // namespace

Value named_leaves(const Ensemble& ensemble, const Values& features, const std::vector<int64_t>& names) {
  return gather(integer_vector(DType::I32, names), {forest_leaves(ensemble, features)}, 0);
}

bool is_model(const fs::path& file) { return format_of(file).has_value(); }

std::unique_ptr<Model> open(const fs::path& file) {
  return std::make_unique<ForestModel>(file, format_of(file).value());
}

}  // namespace ingot::forest
