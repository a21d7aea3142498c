#pragma once

#include <filesystem>

#include "import/model_file.h"
#include "support/text_file.h"

namespace google::protobuf {
class Message;
}

namespace ingot {

// In a file that people type, an unknown field is a misspelling.
enum class UnknownFields { Skip, RefuseInText };

// Reads a message in binary or text form. `what` names it in errors. Returns the file, in which large tensors
// are left; see bulk_fields.h.
std::shared_ptr<const ModelFile> read_message(const std::filesystem::path& path, std::string_view what,
                                              google::protobuf::Message& message,
                                              UnknownFields unknown = UnknownFields::Skip);

}  // namespace ingot
