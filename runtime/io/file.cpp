#include "runtime/io/file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "jacana/error.hpp"

namespace jacana::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view not_plain = "it is a pipe, a socket or a device. Use a plain file";

fs::path link_target(const std::string& path) {
  constexpr int most_links = 40;
  fs::path target = checked_name("write", path);
  std::error_code error;
  for (int links = 0; fs::is_symlink(target, error); ++links) {
    if (links == most_links) fail_to("write", path, ELOOP);
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  // Renaming would put a plain file in the place of a device or a pipe.
  if (fs::is_other(target, error)) fail_to("write", path, not_plain);
  return target;
}

/// A file that is being written. Where the system allows, it has no name until it is whole, so that a writer
/// that is killed leaves nothing behind.
class TemporaryFile {
 public:
  TemporaryFile(const fs::path& folder, std::string path)
      : path_(std::move(path)),
        name_(folder /
              fmt::format(".jacana-{:08x}{:08x}.tmp", std::random_device()(), std::random_device()())),
        descriptor_(create(folder)) {}
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() {
    if (named_) unlink(name_.c_str());
  }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(descriptor_.get(), bytes.data(), bytes.size());
      if (written < 0 && errno != EINTR) fail_to("write", path_);
      if (written > 0) bytes.remove_prefix(written);
    }
  }

  void rename_to(const fs::path& target) {
    struct stat old{};
    if (stat(target.c_str(), &old) == 0) fchmod(descriptor_.get(), old.st_mode & ALLPERMS);
    if (fsync(descriptor_.get()) != 0) fail_to("write", path_);
    const std::string handle = fmt::format("/proc/self/fd/{}", descriptor_.get());
    if (!named_ && linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_to("write", path_);
    named_ = true;
    if (rename(name_.c_str(), target.c_str()) != 0) fail_to("write", path_);
    named_ = false;
  }

 private:
  int create(const fs::path& folder) {
    int number = access("/proc/self/fd", X_OK) == 0
                     ? open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, DEFFILEMODE)
                     : -1;
    if (number >= 0) return number;
    number = open(name_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, DEFFILEMODE);
    if (number < 0) fail_to("write", path_);
    named_ = true;
    return number;
  }

  std::string path_;
  fs::path name_;
  bool named_ = false;
  Descriptor descriptor_;
};

}  // namespace

void fail_to(std::string_view verb, const std::string& path, std::string_view reason) {
  throw ValueError(fmt::format("cannot {} '{}': {}.", verb, path, reason));
}

void fail_to(std::string_view verb, const std::string& path, int code) {
  fail_to(verb, path, std::generic_category().message(code));
}

const char* checked_name(std::string_view verb, const std::string& path) {
  if (const std::size_t end = path.find('\0'); end != std::string::npos)
    fail_to(verb, path.substr(0, end) + "...", "the path has a null character. Remove it");
  return path.c_str();
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

InputFile::InputFile(const std::string& path)
    : path_(path), descriptor_(open(checked_name("read", path), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (descriptor_.get() < 0 || fstat(descriptor_.get(), &status) != 0) fail_to("read", path);
  if (S_ISDIR(status.st_mode)) fail_to("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail_to("read", path, not_plain);
  size_ = status.st_size;
}

void InputFile::read(std::int64_t offset, std::int64_t count, void* destination) const {
  for (std::int64_t done = 0; done < count;) {
    const ssize_t got =
        pread(descriptor_.get(), static_cast<char*>(destination) + done, count - done, offset + done);
    if (got == 0) fail_to("read", path_, ENODATA);
    if (got < 0 && errno != EINTR) fail_to("read", path_);
    if (got > 0) done += got;
  }
}

void replace_file(const std::string& path, std::span<const std::string_view> pieces) {
  const fs::path target = link_target(path);
  const fs::path folder = target.has_parent_path() ? target.parent_path() : ".";
  TemporaryFile temporary(folder, path);
  for (const std::string_view piece : pieces) temporary.append(piece);
  temporary.rename_to(target);
  // Makes the rename durable. Some file systems refuse, and the file is in place by now either way.
  const Descriptor directory(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  fsync(directory.get());
}

}  // namespace jacana::io
