#pragma once

#include "runtime/io/safetensors.hpp"

/// A model in several safetensors files. Its index is a JSON object whose "weight_map" gives each tensor's
/// file.
namespace jacana::io {

/// Whether it ends in ".safetensors.index.json", or has a variant's name before ".json".
bool is_shard_index(const std::string& path);

NamedTensors read_shards(const std::string& index_path);
/// The index's own "metadata". A value that is no string is given as its JSON text.
Metadata read_index_metadata(const std::string& index_path);

/// Names the shards after the index. A tensor larger than `most_bytes` gets a shard to itself.
void write_shards(const std::string& index_path, const Archive& archive, std::int64_t most_bytes);

}  // namespace jacana::io
