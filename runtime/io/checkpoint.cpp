#include <fmt/core.h>

#include <algorithm>

#include "jacana/distribute.hpp"
#include "jacana/files.hpp"
#include "runtime/io/safetensors.hpp"
#include "runtime/variables/entries.hpp"
#include "runtime/variables/mirroring.hpp"

namespace jacana {
namespace {

constexpr const char* version_key = "jacana.checkpoint";
constexpr std::string_view format_version = "1";
/// A part may have no tensor yet, so the metadata has a key of this form for each.
constexpr std::string_view part_prefix = "jacana.part:";

void check_suffix(std::string_view operation, const std::string& path) {
  if (path.ends_with(".safetensors")) return;
  throw ValueError(fmt::format(
      "{}: the suffix of '{}' names no format that it knows. End it in .safetensors.", operation, path));
}

/// A file would be read or written once, when the function is traced, and never again.
void check_not_tracing(std::string_view operation) {
  if (!trace::is_tracing()) return;
  throw ValueError(
      fmt::format("{}: it cannot run inside jit, vmap or scan. Call it between steps.", operation));
}

void check_version(const std::string& path, const io::Metadata& metadata) {
  const auto found = metadata.find(version_key);
  if (found == metadata.end()) {
    throw ValueError(
        fmt::format("load_checkpoint: '{}' holds tensors, but is no checkpoint. Read it with load.", path));
  }
  if (found->second == format_version) return;
  throw ValueError(
      fmt::format("load_checkpoint: '{}' has format version {}, and this Jacana reads version {}. Upgrade to "
                  "a newer one.",
                  path, found->second, format_version));
}

std::shared_ptr<const state::Entries> shared(state::Entries entries) {
  return std::make_shared<const state::Entries>(std::move(entries));
}

Checkpoint numbered(const std::vector<Variable>& variables) {
  Checkpoint parts;
  for (const Variable& variable : variables) parts.emplace_back(std::to_string(parts.size()), variable);
  return parts;
}

std::string part_key(const std::string& name) { return std::string(part_prefix) + name; }

/// Whether a part for which the file has no tensor was saved so. `rest` has the tensors that no part takes.
bool was_saved_empty(const std::string& name, const TrainingState& part, const io::Archive& rest) {
  const auto lists_parts = [](const auto& item) { return item.first.starts_with(part_prefix); };
  if (std::ranges::any_of(rest.metadata, lists_parts)) {
    // The name may be a path into a part.
    return std::ranges::any_of(rest.metadata, [path = part_key(name) + "."](const auto& item) {
      return path.starts_with(item.first + ".");
    });
  }
  // A file need not list its parts. Then a wrong name shows in that the part's state lies under another.
  return std::ranges::none_of(part.internal(), [&](const state::Entry& entry) {
    return std::ranges::any_of(rest.tensors,
                               [&](const auto& item) { return item.first.ends_with("." + entry.name); });
  });
}

NamedTensors tensors_for(const Checkpoint& parts, const std::string& path) {
  io::Archive archive = io::read_safetensors(path);
  check_version(path, archive.metadata);
  NamedTensors wanted;
  for (const auto& part : parts) {
    const std::string& name = part.first;
    wanted.insert(archive.tensors.extract(name));
    for (auto next = archive.tensors.lower_bound(name + ".");
         next != archive.tensors.end() && next->first.starts_with(name + ".");) {
      wanted.insert(archive.tensors.extract(next++));
    }
  }
  for (const auto& [name, part] : parts) {
    const auto first = wanted.lower_bound(name + ".");
    const bool found =
        wanted.contains(name) || (first != wanted.end() && first->first.starts_with(name + "."));
    if (found || part.internal().empty() || was_saved_empty(name, part, archive)) continue;
    throw ValueError(
        fmt::format("load_checkpoint: there is no \"{}\" to load in '{}'. Name each part as it was named "
                    "when this was saved.",
                    name, path));
  }
  return wanted;
}

bool is_common_to_ranks(const TrainingState& whole) {
  return std::ranges::any_of(whole.internal(),
                             [](const state::Entry& entry) { return distribute::is_mirrored(*entry.slot); });
}

}  // namespace

TrainingState::TrainingState(const Variable& variable) : entries_(shared({state::entry_of("", variable)})) {}

TrainingState::TrainingState(const Stateful& object) {
  state::Entries entries;
  object.list_state(entries);
  entries_ = shared(std::move(entries));
}

TrainingState::TrainingState(const std::vector<Variable>& variables) : TrainingState(numbered(variables)) {}

TrainingState::TrainingState(const Checkpoint& parts) {
  state::Entries entries;
  for (const auto& [name, part] : parts) {
    for (state::Entry entry : part.internal()) {
      entry.name = entry.name.empty() ? name : name + "." + entry.name;
      entries.push_back(std::move(entry));
    }
  }
  entries_ = shared(std::move(entries));
}

void save_checkpoint(const std::string& path, const Checkpoint& parts) {
  check_not_tracing("save_checkpoint");
  check_suffix("save_checkpoint", path);
  const TrainingState whole(parts);
  if (is_common_to_ranks(whole) && distribute::rank() != 0) return;
  io::Metadata metadata = {{version_key, std::string(format_version)}};
  for (const auto& part : parts) metadata[part_key(part.first)] = "";
  io::write_safetensors(path, {state::snapshot(whole.internal()), std::move(metadata)});
}

void load_checkpoint(const std::string& path, const Checkpoint& parts) {
  check_not_tracing("load_checkpoint");
  const TrainingState whole(parts);
  const auto restore = [&] { state::restore("load_checkpoint", whole.internal(), tensors_for(parts, path)); };
  if (is_common_to_ranks(whole)) {
    distribute::restore_together(whole.internal(), restore);
  } else {
    restore();
  }
}

}  // namespace jacana
