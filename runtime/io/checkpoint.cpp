#include <fmt/core.h>

#include <algorithm>

#include "jacana/distribute.hpp"
#include "jacana/files.hpp"
#include "runtime/distribute/mirroring.hpp"
#include "runtime/io/safetensors.hpp"
#include "runtime/variables/entries.hpp"

namespace jacana {
namespace {

constexpr const char* version_key = "jacana.checkpoint";
constexpr std::string_view format_version = "1";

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
  io::write_safetensors(path,
                        {state::snapshot(whole.internal()), {{version_key, std::string(format_version)}}});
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
