#pragma once

#include "import/tensorflow/session.h"

namespace ingot::tensorflow {

struct VariableInput {
  FedVariable variable;  // With its type.
  std::string resource;
  Value parameter;
};

// Makes the contents of the variables that the options name into parameters.
std::vector<VariableInput> feed_variables(Session& session, const ImportOptions& options);

}  // namespace ingot::tensorflow
