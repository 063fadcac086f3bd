#pragma once

#include <optional>

#include "jacana/stateful.hpp"

/// NumPy's format for several arrays: a zip archive with a "name.npy" for each.
namespace jacana::io {

/// Refuses an archive that unpacks to more than `max_bytes`, by default 4 GiB more than its own size.
NamedTensors read_npz(const std::string& path, std::optional<std::int64_t> max_bytes);
void write_npz(const std::string& path, const NamedTensors& tensors, bool compress);

}  // namespace jacana::io
