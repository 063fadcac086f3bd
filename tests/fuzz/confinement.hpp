#pragma once

#include <filesystem>
#include <optional>

namespace jacana::fuzz {

/// While one lives, the working folder is an empty scratch folder, and this thread can open no file outside
/// it. Large blocks of memory are refused, and what is printed is dropped.
class Confinement {
 public:
  /// After `seconds` of CPU time, work is interrupted again and again.
  explicit Confinement(std::optional<double> seconds = {});
  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;
  ~Confinement();

 private:
  std::filesystem::path outer_folder_ = std::filesystem::current_path();
  std::FILE* outer_output_ = stdout;
  std::FILE* outer_errors_ = stderr;
};

}  // namespace jacana::fuzz
