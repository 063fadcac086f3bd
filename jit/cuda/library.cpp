#include "jit/cuda/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "jacana/error.hpp"
#include "jit/exec/environment.hpp"

namespace jacana::cuda {

Library::Library(const std::vector<std::string>& files, std::string_view what, std::string_view remedy) {
  std::string first_failure;
  for (const std::string& file : files) {
    handle_ = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    file_ = file;
    if (handle_ != nullptr) return;
    const char* failure = dlerror();
    if (first_failure.empty() && failure != nullptr) first_failure = failure;
  }
  throw ValueError(fmt::format("{} cannot be loaded ({}). {}", what, first_failure, remedy));
}

Library Library::of_toolkit(std::string_view name, int newest_major) {
  const std::string chosen(exec::environment("JACANA_CUDA_LIBRARIES"));
  const std::string home(exec::environment("CUDA_HOME"));
  // An empty folder leaves the search to the loader, which also finds what PyTorch has loaded.
  std::vector<std::string> folders = {"", (home.empty() ? "/usr/local/cuda" : home) + "/lib64/"};
  if (!chosen.empty()) folders = {chosen + "/"};
  std::vector<std::string> files;
  for (int major = std::min(newest_major, newest_cuda_major); major >= oldest_cuda_major; --major) {
    for (const std::string& folder : folders)
      files.push_back(fmt::format("{}lib{}.so.{}", folder, name, major));
  }
  return {files, fmt::format("CUDA's lib{}", name),
          "Install the CUDA toolkit, or set JACANA_CUDA_LIBRARIES to the folder that has the library."};
}

void* Library::address_of(const char* symbol) const {
  if (void* address = dlsym(handle_, symbol)) return address;
  throw ValueError(fmt::format("{} has no {}. Install CUDA {} or later.", file_, symbol, oldest_cuda_major));
}

}  // namespace jacana::cuda
