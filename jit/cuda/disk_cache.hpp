#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

namespace jacana::cuda {

/// A folder of compiled kernels that processes share. An entry holds its whole key and a checksum, so a
/// damaged one is merely missing. Trouble with the folder is no error: the kernel is compiled again.
class DiskCache {
 public:
  /// With no folder or no bytes, it keeps nothing.
  DiskCache(std::string folder, std::int64_t most_bytes)
      : folder_(std::move(folder)), most_bytes_(most_bytes) {}

  /// As JACANA_CACHE_DIR and JACANA_CACHE_BYTES say.
  static DiskCache& of_user();

  std::optional<std::string> find(std::string_view key) const;
  void store(std::string_view key, std::string_view value);

 private:
  std::string path_of(std::string_view key) const;
  /// Removes the entries used longest ago.
  void shrink_to(std::int64_t bytes) const;

  std::string folder_;
  std::int64_t most_bytes_;
  std::mutex mutex_;
  /// What may be written before the folder is measured again.
  std::int64_t allowance_ = 0;
};

}  // namespace jacana::cuda
