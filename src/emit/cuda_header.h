#pragma once

#include <string>

// What --device cuda adds to the headers.
namespace ingot {

// For net.h: what comes before the second names of the object's functions, and what comes after.
std::string cuda_declarations(const std::string& name);
std::string cuda_definitions(const std::string& name);

// For net.hpp. Lists of the axes, and of the inputs and outputs.
struct CudaClassParts {
  std::string parameters, arguments, input_list, output_list;
};
std::string cuda_class(const std::string& name, const CudaClassParts& parts);

}  // namespace ingot
