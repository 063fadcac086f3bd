#pragma once

#include <cerrno>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

/// Binary files. Every failure throws `ValueError`, with the path and the system's reason.
namespace jacana::io {

[[noreturn]] void fail_to(std::string_view verb, const std::string& path, std::string_view reason);
[[noreturn]] void fail_to(std::string_view verb, const std::string& path, int code = errno);

/// The path for a system call, which would take a null character in it for its end and so find another file.
const char* checked_name(std::string_view verb, const std::string& path);

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int get() const { return number_; }

 private:
  int number_;
};

class InputFile {
 public:
  explicit InputFile(const std::string& path);

  std::int64_t size() const { return size_; }
  void read(std::int64_t offset, std::int64_t count, void* destination) const;

 private:
  std::string path_;
  Descriptor descriptor_;
  std::int64_t size_ = 0;
};

/// Whenever the process or the machine stops, the path holds either its old bytes or all of the new ones.
/// A symbolic link is followed, and an old file's permissions are kept.
void replace_file(const std::string& path, std::span<const std::string_view> pieces);

}  // namespace jacana::io
