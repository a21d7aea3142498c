#pragma once

#include <filesystem>

namespace google::protobuf {
class Message;
}

namespace ingot {

// The first bytes of a file: enough to tell what it is.
std::string file_head(const std::filesystem::path& path);
bool looks_like_text(std::string_view head);

// The contents of a small file that people type, with \n for line ends if they are all \r.
std::string typed_text(const std::filesystem::path& path);

// In a file that people type, an unknown field is a misspelling.
enum class UnknownFields { Skip, RefuseInText };

// Reads a message in binary or text form. `what` names it in errors.
void read_message(const std::filesystem::path& path, std::string_view what,
                  google::protobuf::Message& message, UnknownFields unknown = UnknownFields::Skip);

}  // namespace ingot
