#pragma once

#include <optional>

#include "jacana/stateful.hpp"
#include "jacana/variable.hpp"

/// A file is replaced whole or not at all: it is written apart, synced, and then renamed.
/// One that cannot be read, or is damaged, throws `ValueError`.
namespace jacana {

using FileMetadata = std::map<std::string, std::string>;

struct SaveOptions {
  bool compress = false;                        ///< Only for ".npz".
  FileMetadata metadata;                        ///< Only for ".safetensors" and its index.
  std::optional<std::int64_t> max_shard_bytes;  ///< Only for an index; by default 5 GB.
};

struct LoadOptions {
  /// The most that a ".npz" may unpack to; by default 4 GiB more than its own size.
  std::optional<std::int64_t> max_bytes;
};

/// The suffix picks the format: ".npy", ".npz", ".safetensors", or ".safetensors.index.json" for the index of
/// several such files in its folder.
void save(const std::string& path, const NamedTensors& tensors, const SaveOptions& options = {});
NamedTensors load(const std::string& path, const LoadOptions& options = {});

/// That of a ".safetensors" file or of an index. No tensor is read.
FileMetadata load_metadata(const std::string& path);

/// True for ".npy", which keeps no name either. `load` names its tensor after the file.
bool holds_one_tensor(const std::string& path);

/// Part of what a training run must remember: a Variable, an object with state, or a list or map of parts.
class TrainingState {
 public:
  TrainingState(const Variable& variable);
  TrainingState(const Stateful& object);
  TrainingState(const std::vector<Variable>& variables);
  TrainingState(const std::vector<std::pair<std::string, TrainingState>>& parts);

  const std::vector<state::Entry>& internal() const { return *entries_; }

 private:
  std::shared_ptr<const std::vector<state::Entry>> entries_;
};

using Checkpoint = std::vector<std::pair<std::string, TrainingState>>;

/// Writes one ".safetensors" file, from which a run resumes with the same bits as if it had not stopped.
void save_checkpoint(const std::string& path, const Checkpoint& parts);
/// Restores these parts, or throws and changes nothing. The file may have others, which are left out.
void load_checkpoint(const std::string& path, const Checkpoint& parts);

}  // namespace jacana
