#include "runtime/io/shards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/core/tensor_data.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/file.hpp"

namespace jacana::io {
namespace {

constexpr std::string_view index_mark = ".safetensors.index";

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
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view before = std::string_view(text).substr(0, error.byte - 1);
    refuse_index(path, fmt::format("line {} is not valid JSON", std::ranges::count(before, '\n') + 1));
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

/// The shards of "model.safetensors.index.fp16.json" begin with "model.fp16". Nothing for another kind of
/// file.
std::optional<std::string> shard_stem(const std::filesystem::path& index) {
  if (!has_suffix(index.native(), ".json")) return std::nullopt;
  std::filesystem::path name = index.stem();
  std::string variant;
  if (!has_suffix(name.native(), index_mark)) {
    variant = name.extension();
    name = name.stem();
  }
  if (!has_suffix(name.native(), index_mark)) return std::nullopt;
  return name.native().substr(0, name.native().size() - index_mark.size()) + variant;
}

/// Those files of the present index that a save would have named. None if it cannot be read.
std::set<std::string> own_shards(const std::string& index_path, const std::string& stem) {
  std::set<std::string> names;
  try {
    for (const auto& [tensor, name] : read_index(index_path).shard_of) {
      if ((name.starts_with(stem + "-") || name.starts_with(stem + ".")) && name.ends_with(".safetensors") &&
          name.find("-of-") != std::string::npos &&
          name.find_first_of(std::string_view("/\0", 2)) == std::string::npos)
        names.insert(name);
    }
  } catch (const ValueError&) {
    return {};
  }
  return names;
}

}  // namespace

bool is_shard_index(const std::string& path) { return shard_stem(path).has_value(); }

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

  const std::filesystem::path folder = std::filesystem::path(index_path).parent_path();
  const std::string stem = shard_stem(index_path).value_or("");
  const std::set<std::string> old_shards = own_shards(index_path, stem);
  std::error_code ignored;
  // No file is overwritten: it may belong to the old index, which must outlive a crash, or to a renamed one.
  const auto is_taken = [&](const std::string& name) {
    return old_shards.contains(name) || exists(symlink_status(folder / name, ignored));
  };
  std::vector<std::string> names(shards.size());
  for (int version = 0; version == 0 || std::ranges::any_of(names, is_taken); ++version) {
    const std::string start = version == 0 ? stem : fmt::format("{}.{}", stem, version);
    for (std::size_t i = 0; i < names.size(); ++i)
      names[i] = fmt::format("{}-{:05}-of-{:05}.safetensors", start, i + 1, names.size());
  }

  JsonMembers shard_of;
  JsonMembers metadata;
  for (const auto& [name, value] : archive.metadata) metadata[name] = json_string(value, index_path);
  metadata["total_size"] = std::to_string(total);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    for (const auto& item : shards[i]) shard_of[item.first] = json_string(names[i], index_path);
  }
  const std::string text = json_object(
      {{"metadata", json_object(metadata, index_path)}, {"weight_map", json_object(shard_of, index_path)}},
      index_path);
  try {
    for (std::size_t i = 0; i < shards.size(); ++i)
      write_safetensors(folder / names[i], {shards[i], archive.metadata});
  } catch (...) {
    for (const std::string& name : names) std::filesystem::remove(folder / name, ignored);
    throw;
  }
  const std::array<std::string_view, 1> pieces = {text};
  replace_file(index_path, pieces);
  for (const std::string& name : old_shards) std::filesystem::remove(folder / name, ignored);
}

}  // namespace jacana::io
