#pragma once

#include <optional>

#include "jacana/stateful.hpp"

/// The safetensors format: the length of a JSON header as 8 bytes, the header, and the tensors' bytes.
///
/// It has no complex128. Such a tensor is stored as float64 with a last axis of 2, and listed in the
/// metadata.
namespace jacana::io {

using Metadata = std::map<std::string, std::string>;

struct Archive {
  NamedTensors tensors;
  Metadata metadata;
};

void write_safetensors(const std::string& path, const Archive& archive);
Archive read_safetensors(const std::string& path);
Metadata read_safetensors_metadata(const std::string& path);

/// JSON text, by name. Not a `json` object, whose destructor allocates, and so ends the process if it cannot.
using JsonMembers = std::map<std::string, std::string>;
/// `path` is for errors.
std::string json_string(const std::string& text, const std::string& path);
std::string json_object(const JsonMembers& members, const std::string& path);

/// Nothing if the text nests too deeply. The parser's own hook for such things takes quadratic time.
std::optional<std::size_t> count_json_keys(std::string_view text);

}  // namespace jacana::io
