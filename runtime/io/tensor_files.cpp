#include <fmt/core.h>

#include <filesystem>

#include "jacana/files.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/npy.hpp"
#include "runtime/io/npz.hpp"
#include "runtime/io/safetensors.hpp"
#include "runtime/io/shards.hpp"

namespace jacana {
namespace {

enum class Format : std::uint8_t { npy, npz, safetensors, shards };

/// Keys that begin so describe the tensors, or a checkpoint.
constexpr std::string_view own_keys = "jacana.";

Format format_of(std::string_view operation, const std::string& path) {
  if (holds_one_tensor(path)) return Format::npy;
  if (io::has_suffix(path, ".npz")) return Format::npz;
  if (io::has_suffix(path, ".safetensors")) return Format::safetensors;
  if (io::is_shard_index(path)) return Format::shards;
  throw ValueError(fmt::format(
      "{}: the suffix of '{}' names no format that it knows. End it in .npy, .npz or .safetensors{}.",
      operation, path, operation == "load" ? ", or read a table with load_csv" : ""));
}

}  // namespace

bool holds_one_tensor(const std::string& path) { return io::has_suffix(path, ".npy"); }

void save(const std::string& path, const NamedTensors& tensors, const SaveOptions& options) {
  const Format format = format_of("save", path);
  if (!options.metadata.empty() && format != Format::safetensors && format != Format::shards)
    throw ValueError(fmt::format("save: '{}' cannot hold metadata. End it in .safetensors.", path));
  for (const auto& item : options.metadata) {
    if (!item.first.starts_with(own_keys)) continue;
    throw ValueError(fmt::format(
        "save: the key '{}' of the metadata is kept for Jacana's own use. Rename it.", item.first));
  }
  if (options.max_shard_bytes && (format != Format::shards || *options.max_shard_bytes < 1)) {
    throw ValueError(
        fmt::format("save: max_shard_bytes must be positive, and needs a path that ends in "
                    ".safetensors.index.json. It is {} for '{}'.",
                    *options.max_shard_bytes, path));
  }
  if (format == Format::npz) return io::write_npz(path, tensors, options.compress);
  if (options.compress)
    throw ValueError(fmt::format("save: '{}' cannot be compressed. End it in .npz.", path));
  if (format == Format::safetensors) return io::write_safetensors(path, {tensors, options.metadata});
  constexpr std::int64_t usual_shard = 5'000'000'000;
  if (format == Format::shards)
    return io::write_shards(path, {tensors, options.metadata}, options.max_shard_bytes.value_or(usual_shard));
  if (tensors.size() != 1) {
    throw ValueError(fmt::format("save: '{}' takes one tensor, not {}. End it in .npz or .safetensors.", path,
                                 tensors.size()));
  }
  io::write_npy(path, tensors.begin()->second);
}

NamedTensors load(const std::string& path, const LoadOptions& options) {
  const Format format = format_of("load", path);
  if (format == Format::npz) return io::read_npz(path, options.max_bytes);
  if (format == Format::safetensors) return io::read_safetensors(path).tensors;
  if (format == Format::shards) return io::read_shards(path);
  return {{std::filesystem::path(path).stem(), io::read_npy(path)}};
}

FileMetadata load_metadata(const std::string& path) {
  const Format format = format_of("load_metadata", path);
  if (format == Format::shards) return io::read_index_metadata(path);
  if (format != Format::safetensors)
    throw ValueError(
        fmt::format("load_metadata: '{}' has none. Only .safetensors files and their indexes do.", path));
  FileMetadata metadata = io::read_safetensors_metadata(path);
  std::erase_if(metadata, [](const auto& item) { return item.first.starts_with(own_keys); });
  return metadata;
}

}  // namespace jacana
