// TMVA's weights file: one method, or a category of them.
#include "import/forest/tmva.h"

#include <map>
#include <set>

#include "ops/maths.h"
#include "support/parse_number.h"
#include "support/text.h"

namespace ingot::forest {
namespace tmva {
namespace {

// What TMVA::Reader's EvaluateMVA gives if a variable is NaN after the transformations.
constexpr double kAnswerToNan = -999;

std::string method_of(Xml setup) {
  const std::string full = setup.attribute("Method").value();
  const std::string type = full.substr(0, full.find("::"));
  return type.substr(type.rfind(' ') + 1);
}

void require_forest(Xml setup) {
  require(method_of(setup) == "BDT", "the method '{}' is not supported; BDT is, and a Category of those",
          method_of(setup));
}

Analysis analysis_of(Xml setup) {
  const Xml info = setup.child("GeneralInfo").find_child_by_attribute("name", "AnalysisType");
  const std::string type = to_lower(info.attribute("value").as_string("classification"));
  if (type == "regression") return Analysis::Regression;
  if (type == "multiclass") return Analysis::Multiclass;
  require(type == "classification", "the AnalysisType '{}' is not supported", type);
  return Analysis::Classification;
}

class WeightsFile {
 public:
  explicit WeightsFile(std::string contents) : text_(std::move(contents)) {
    // The parser neither recurses nor reads an entity's definition.
    const pugi::xml_parse_result parsed = document_.load_buffer_inplace(text_.data(), text_.size());
    require(parsed.status == pugi::status_ok, "it is truncated or damaged at byte {}: {}", parsed.offset,
            parsed.description());
    setup_ = document_.child("MethodSetup");
    analysis_ = analysis_of(setup_);
    method = method_of(setup_);
    if (method != "Category") require_forest(setup_);
    for (const Xml variable : setup_.child("Variables").children("Variable")) add_column(variable);
    variables_ = std::ssize(names);
    if (analysis_ == Analysis::Multiclass) {
      const auto classes = setup_.child("Classes").children("Class");
      outputs = std::distance(classes.begin(), classes.end());
      require(outputs > 0 && outputs <= limits::kForestOutputs, "it has {} classes", outputs);
    }
    if (method == "Category") add_spectators();
  }

  Scores score(Value x) const {
    const Transformed transformed = transform(setup_, slice(x, 1, 0, variables_));
    Scores scores =
        method == "Category" ? score_categories(x) : score_forest(setup_, analysis_, outputs, transformed);
    if (analysis_ == Analysis::Classification)
      scores.y = select(sum(cast(is_nan(transformed.variables), DType::I32), {1}, true) > 0, kAnswerToNan,
                        cast(scores.y, DType::F32));
    return scores;
  }

  std::string method;
  std::vector<std::string> names;
  int64_t outputs = 1;

 private:
  void add_column(Xml variable) {
    for (const char* key : {"Expression", "Label"})
      columns_.emplace(variable.attribute(key).value(), names.size());
    columns_.erase("");
    names.emplace_back(variable.attribute("Expression").value());
  }

  int64_t column_named(const std::string& name) const {
    require(columns_.contains(name), "a category uses '{}', which is no variable and no spectator", name);
    return columns_.at(name);
  }

  // Those that the categories need follow the variables.
  void add_spectators() {
    require(!setup_.child("Transformations").child("Transform"),
            "a transformation of all categories together is not supported");
    std::set<std::string> needed;
    for (const Xml category : setup_.child("Weights").children("SubMethod")) {
      require_forest(category);
      for (const std::string& name : names_in_cut(category.attribute("Cut").value())) needed.insert(name);
      for (const Xml variable : setup_of(category).child("Variables").children("Variable"))
        needed.insert(variable.attribute("Expression").value());
    }
    for (const Xml spectator : setup_.child("Spectators").children("Spectator")) {
      const auto is_needed = [&](const char* key) {
        return needed.contains(spectator.attribute(key).value()) &&
               !columns_.contains(spectator.attribute(key).value());
      };
      if (is_needed("Expression") || is_needed("Label")) add_column(spectator);
    }
  }

  static Xml setup_of(Xml category) {
    return category.child("MethodSetup") ? category.child("MethodSetup") : category;
  }

  // TMVA::Reader picks out a category's own variables only for a transformation, or for several classes.
  // Other trees read the first variables of the file, whichever they were trained on.
  std::vector<int64_t> columns_read_by(Xml setup) const {
    std::vector<int64_t> named, first;
    for (const Xml variable : setup.child("Variables").children("Variable")) {
      named.push_back(column_named(variable.attribute("Expression").value()));
      first.push_back(std::ssize(first));
    }
    const Xml transformation = setup.child("Transformations").child("Transform");
    if (analysis_ == Analysis::Multiclass) return named;
    if (!transformation) return first;
    const auto taken = transformation.child("Selection").child("Input").children();
    require(named == first || !transformation.child("Selection") ||
                std::distance(taken.begin(), taken.end()) >= std::ssize(named),
            "a category's first transformation leaves out some of its variables, which is not supported");
    return named;
  }

  Scores score_categories(Value x) const {
    Scores all{zeros({DType::F32, {x.dim(0), outputs}})};
    all.margin = all.y;
    Value passed = zeros({DType::I32, {x.dim(0), 1}});
    std::vector<std::function<Value()>> leaves;
    for (const Xml category : setup_.child("Weights").children("SubMethod")) {
      const Xml setup = setup_of(category);
      const Value variables = gather(x, {integer_vector(DType::I32, columns_read_by(setup))}, 1);
      const Scores own = score_forest(setup, analysis_, outputs, transform(setup, variables));
      const Value passes = passes_cut(category.attribute("Cut").value(), [&](const std::string& name) {
        return slice(x, 1, column_named(name), 1);
      });
      all.y = select(passes, cast(own.y, DType::F32), all.y);
      all.margin = select(passes, cast(own.margin, DType::F32), all.margin);
      passed = passed + cast(passes, DType::I32);
      leaves.push_back(own.leaves);
    }
    require(!leaves.empty(), "it has no categories");
    check_that(passed <= 1, "a row is in more than one category");
    if (analysis_ != Analysis::Classification) check_that(passed >= 1, "a row is in no category");
    all.leaves = [leaves] {
      Values parts;
      for (const auto& own : leaves) parts.push_back(own());
      return concat(parts, 1);
    };
    return all;
  }

  std::string text_;
  pugi::xml_document document_;
  Xml setup_;
  Analysis analysis_;
  int64_t variables_ = 0;
  std::map<std::string, int64_t> columns_;  // By expression and by label.
};

}  // namespace

double number_at(Xml node, const char* attribute) {
  const pugi::xml_attribute found = node.attribute(attribute);
  if (!found) fail("a <{}> lacks its {}", node.name(), attribute);
  // The first is quicker, and the second takes whatever stands around a number.
  const std::optional<double> plain = parse_number<double>(found.value());
  return plain ? *plain : found.as_double();
}

}  // namespace tmva

Source read_tmva(std::string contents) {
  const auto file = std::make_shared<const tmva::WeightsFile>(std::move(contents));
  return {file->method, std::ssize(file->names), file->outputs, file->names,
          [file](Value x) { return file->score(x); }};
}

}  // namespace ingot::forest
