#include "jit/cuda/disk_cache.hpp"

#include <filesystem>
#include <fstream>
#include <random>

#include "tests/support/catch.hpp"

namespace jacana::cuda {
namespace {

namespace fs = std::filesystem;

class Folder {
 public:
  Folder() = default;
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() { fs::remove_all(path_); }

  const fs::path& path() const { return path_; }
  std::uintmax_t bytes() const {
    std::uintmax_t total = 0;
    for (const auto& entry : fs::directory_iterator(path_)) total += entry.file_size();
    return total;
  }

 private:
  fs::path path_ = fs::temp_directory_path() / ("jacana-cache-" + std::to_string(std::random_device()()));
};

TEST_CASE("the disk cache finds what was stored under the same key, and nothing damaged", "[disk cache]") {
  const Folder folder;
  const std::string value("cubin\0bytes", 11);
  DiskCache(folder.path(), 1 << 20).store("key", value);
  const DiskCache cache(folder.path(), 1 << 20);
  CHECK(cache.find("key") == value);
  CHECK_FALSE(cache.find("kez"));

  const fs::path file = fs::directory_iterator(folder.path())->path();
  const auto size = static_cast<std::streamoff>(fs::file_size(file));
  const std::streamoff position = GENERATE_COPY(range<std::streamoff>(0, size));
  SECTION("one byte changed") {
    std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
    stream.seekp(position);
    stream.put('#');
  }
  SECTION("cut short") { fs::resize_file(file, position); }
  CHECK_FALSE(cache.find("key"));
}

TEST_CASE("the disk cache keeps to its size, and leaves other files alone", "[disk cache]") {
  const Folder folder;
  fs::create_directories(folder.path());
  std::ofstream(folder.path() / "notes.txt").flush();
  DiskCache cache(folder.path(), 20000);
  for (int i = 0; i < 100; ++i) {
    cache.store(std::to_string(i), std::string(1000, 'x'));
    REQUIRE(folder.bytes() <= 20000);
  }
  CHECK(cache.find("99"));
  CHECK_FALSE(cache.find("0"));
  CHECK(fs::exists(folder.path() / "notes.txt"));
}

TEST_CASE("a disk cache that cannot be written is no error", "[disk cache]") {
  DiskCache cache("/dev/null/cache", 20000);
  cache.store("key", "value");
  CHECK_FALSE(cache.find("key"));
}

}  // namespace
}  // namespace jacana::cuda
