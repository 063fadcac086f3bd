#include "runtime/io/shards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "runtime/core/tensor_data.hpp"
#include "runtime/io/file.hpp"

namespace jacana::io {
namespace {

struct ShardIndex {
  std::map<std::string, std::string> shard_of;
  Metadata metadata;
};

[[noreturn]] void refuse_index(const std::string& path, const std::string& reason) {
  throw ValueError(fmt::format("'{}' is damaged or not an index of safetensors files: {}. Use another copy.",
                               path, reason));
}

ShardIndex read_index(const std::string& path) {
  const InputFile file(path);
  constexpr std::int64_t longest_index = 100'000'000;
  if (file.size() > longest_index)
    refuse_index(path, fmt::format("it has more than {} bytes", longest_index));
  std::string text(file.size(), ' ');
  file.read(0, file.size(), text.data());
  if (!count_json_keys(text)) refuse_index(path, "it nests too deeply");
  try {
    const auto whole = nlohmann::json::parse(text);
    ShardIndex index{whole.at("weight_map").get<std::map<std::string, std::string>>()};
    if (const auto found = whole.find("metadata"); found != whole.end() && found->is_object()) {
      for (const auto& [name, value] : found->items())
        index.metadata[name] = value.is_string() ? value.get<std::string>() : value.dump();
    }
    return index;
  } catch (const nlohmann::json::exception&) {
    refuse_index(path, "it has no \"weight_map\" from the names of tensors to those of files");
  }
}

/// The index may come from anyone, so it must not name a file elsewhere. Links in the folder are followed,
/// since download caches consist of them.
std::string shard_path(const std::string& index_path, const std::string& name) {
  const std::filesystem::path relative(name);
  if (name.find('\0') != std::string::npos || relative.has_root_path() ||
      std::ranges::count(relative, "..") > 0 || !name.ends_with(".safetensors")) {
    refuse_index(index_path,
                 fmt::format("the shard '{}' is not a .safetensors file inside its folder", name.c_str()));
  }
  return std::filesystem::path(index_path).parent_path() / relative;
}

}  // namespace

NamedTensors read_shards(const std::string& index_path) {
  std::map<std::string, std::vector<std::string>> names_in;
  for (const auto& [name, shard] : read_index(index_path).shard_of)
    names_in[shard_path(index_path, shard)].push_back(name);
  NamedTensors tensors;
  for (const auto& [path, names] : names_in) {
    NamedTensors found = read_safetensors(path).tensors;
    for (const std::string& name : names) {
      if (!found.contains(name))
        refuse_index(index_path, fmt::format("its shard '{}' lacks \"{}\"", path, name));
      tensors.insert(found.extract(name));
    }
  }
  return tensors;
}

Metadata read_index_metadata(const std::string& index_path) { return read_index(index_path).metadata; }

void write_shards(const std::string& index_path, const Archive& archive, std::int64_t most_bytes) {
  std::vector<NamedTensors> shards;
  Tensors all;
  std::int64_t total = 0;
  std::int64_t filled = 0;
  for (const auto& [name, tensor] : archive.tensors) {
    const std::int64_t bytes = type_of(tensor).bytes();
    if (shards.empty() || (filled > 0 && filled + bytes > most_bytes)) {
      shards.emplace_back();
      filled = 0;
    }
    shards.back().emplace(name, tensor);
    all.push_back(tensor);
    filled += bytes;
    total += bytes;
  }
  eval(all);

  const std::filesystem::path index(index_path);
  const std::string stem = index.stem().stem().stem();
  const auto shard_name = [&](std::size_t i, int version) {
    return fmt::format("{}{}-{:05}-of-{:05}.safetensors", stem,
                       version == 0 ? "" : fmt::format(".{}", version), i + 1, shards.size());
  };
  // No shard of the old index is overwritten, so a crash before the new index is in place leaves the old
  // model.
  std::vector<std::string> old_shards;
  try {
    for (const auto& item : read_index(index_path).shard_of) old_shards.push_back(item.second);
  } catch (const ValueError&) {
    old_shards.clear();
  }
  const auto is_taken = [&](int version) {
    for (std::size_t i = 0; i < shards.size(); ++i) {
      if (std::ranges::count(old_shards, shard_name(i, version)) > 0) return true;
    }
    return false;
  };
  int version = 0;
  while (is_taken(version)) ++version;

  JsonMembers shard_of;
  JsonMembers metadata;
  for (const auto& [name, value] : archive.metadata) metadata[name] = json_string(value, index_path);
  metadata["total_size"] = std::to_string(total);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    for (const auto& item : shards[i]) shard_of[item.first] = json_string(shard_name(i, version), index_path);
  }
  const std::string text = json_object(
      {{"metadata", json_object(metadata, index_path)}, {"weight_map", json_object(shard_of, index_path)}},
      index_path);
  for (std::size_t i = 0; i < shards.size(); ++i)
    write_safetensors(index.parent_path() / shard_name(i, version), {shards[i], archive.metadata});
  const std::array<std::string_view, 1> pieces = {text};
  replace_file(index_path, pieces);

  // Only files that an earlier save of this index would have named.
  for (const std::string& name : old_shards) {
    const bool is_ours = (name.starts_with(stem + "-") || name.starts_with(stem + ".")) &&
                         name.ends_with(".safetensors") && name.find("-of-") != std::string::npos &&
                         name.find_first_of(std::string_view("/\0", 2)) == std::string::npos;
    std::error_code ignored;
    if (is_ours) std::filesystem::remove(index.parent_path() / name, ignored);
  }
}

}  // namespace jacana::io
