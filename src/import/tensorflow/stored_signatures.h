#pragma once

#include <set>

#include "import/import.h"

// A SavedModel's signatures in the file's own terms, for the tools that show and change them.
namespace ingot::tensorflow {

struct StoredTensor {
  std::string tensor;
  std::string type;  // Such as DT_FLOAT.
  DeclaredShape shape;
};

struct StoredSignature {
  std::map<std::string, StoredTensor> inputs, outputs;
  std::string method;
};

struct StoredGraph {
  std::vector<std::string> tags;
  std::map<std::string, StoredSignature> signatures;
  std::set<std::string> ops;
};

std::vector<StoredGraph> read_stored_graphs(const std::filesystem::path& file);

// The bytes of a SavedModel that has only the file's graph number `graph`, with these signatures in place of
// its own.
std::string with_signatures(const std::filesystem::path& file, int graph,
                            const std::map<std::string, StoredSignature>& signatures);

}  // namespace ingot::tensorflow
