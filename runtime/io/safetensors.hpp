#pragma once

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

}  // namespace jacana::io
