#include "jit/cuda/disk_cache.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <random>
#include <utility>

#include "jit/base/environment.hpp"
#include "jit/base/hash.hpp"

namespace jacana::cuda {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t default_most_bytes = std::int64_t{1} << 30;
constexpr std::string_view extension = ".jacana-kernel";

std::string digest(std::string_view bytes) {
  std::uint64_t hash = bytes.size();
  for (const char byte : bytes) hash = ir::hash_step(hash, byte);
  return fmt::format("{:016x}", hash);
}

std::string entry_of(std::string_view key, std::string_view value) {
  return fmt::format("{}\n{}{}{}", key.size(), key, digest(value), value);
}

std::string default_folder() {
  using base::environment;
  if (!environment("JACANA_CACHE_DIR").empty()) return std::string(environment("JACANA_CACHE_DIR"));
  if (!environment("XDG_CACHE_HOME").empty()) return fmt::format("{}/jacana", environment("XDG_CACHE_HOME"));
  return environment("HOME").empty() ? "" : fmt::format("{}/.cache/jacana", environment("HOME"));
}

}  // namespace

DiskCache& DiskCache::of_user() {
  static DiskCache& instance =
      *new DiskCache(default_folder(), base::environment_number("JACANA_CACHE_BYTES", default_most_bytes));
  return instance;
}

std::string DiskCache::path_of(std::string_view key) const {
  return fmt::format("{}/{}{}", folder_, digest(key), extension);
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  const std::string path = path_of(key);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  const std::size_t header = entry_of(key, "").size();
  if (error || size < header || std::cmp_greater(size, most_bytes_)) return std::nullopt;
  std::string entry(size, '\0');
  std::ifstream(path, std::ios::binary).read(entry.data(), std::ssize(entry));
  std::string value = entry.substr(header);
  if (entry != entry_of(key, value)) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return value;
}

void DiskCache::store(std::string_view key, std::string_view value) {
  const std::string entry = entry_of(key, value);
  if (folder_.empty() || std::ssize(entry) > most_bytes_) return;
  std::error_code error;
  fs::create_directories(folder_, error);
  const std::scoped_lock lock(mutex_);
  if (std::ssize(entry) > allowance_) {
    allowance_ = std::max(most_bytes_ / 16, std::ssize(entry));
    shrink_to(most_bytes_ - allowance_);
  }
  allowance_ -= std::ssize(entry);

  // It has the extension, so that it is cleared away in time if the process dies here.
  const std::string partial = fmt::format("{}/partial-{:08x}{}", folder_, std::random_device()(), extension);
  std::ofstream file(partial, std::ios::binary);
  file << entry;
  file.close();
  if (file) fs::rename(partial, path_of(key), error);
  if (!file || error) fs::remove(partial, error);
}

void DiskCache::shrink_to(std::int64_t bytes) const {
  struct File {
    fs::file_time_type used;
    std::int64_t size = 0;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator entry(folder_, error), end; !error && entry != end; entry.increment(error)) {
    std::error_code gone;
    const auto size = static_cast<std::int64_t>(entry->file_size(gone));
    if (!gone && entry->path().extension() == extension)
      files.push_back({entry->last_write_time(gone), size, entry->path()});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  for (const File& file : files) {
    bytes -= file.size;
    if (bytes < 0) fs::remove(file.path, error);
  }
}

}  // namespace jacana::cuda
