#pragma once

#include "ops/forests.h"
#include "support/error.h"

namespace ingot::forest {

// Each is [rows, n].
struct Scores {
  Value y, margin;
  std::function<Value()> leaves;
};

// What a reader has found in a file.
struct Source {
  std::string kind;  // Its objective or method.
  int64_t features = 0, outputs = 1;
  std::vector<std::string> feature_names;  // Or none.
  std::function<Scores(Value x)> score;
};

// Each throws an Error, which does not name the file.
Source read_tmva(std::string contents);
Source read_xgboost_json(std::string contents);
Source read_xgboost_ubjson(std::string contents);
Source read_xgboost_binary(std::string contents);
Source read_lightgbm(std::string contents);

// The file's own number for the leaf that each tree reaches. `names` has those for the leaves of the
// ensemble.
Value named_leaves(const Ensemble& ensemble, const Values& features, const std::vector<int64_t>& names);

inline Value real_constant(DType dtype, const Extents& shape, const std::vector<double>& values) {
  return constant(Tensor::from_reals(dtype, shape, values));
}

}  // namespace ingot::forest
