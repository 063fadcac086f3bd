#include "jit/cuda/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "jacana/error.hpp"
#include "jit/base/environment.hpp"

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
  std::istringstream chosen{std::string(base::environment("JACANA_CUDA_LIBRARIES"))};
  std::vector<std::string> folders;
  for (std::string folder; std::getline(chosen, folder, ':');) {
    if (!folder.empty()) folders.push_back(folder + "/");
  }
  const std::string home(base::environment("CUDA_HOME"));
  // An empty folder leaves the search to the loader, which also finds what PyTorch has loaded.
  if (folders.empty()) folders = {"", (home.empty() ? "/usr/local/cuda" : home) + "/lib64/"};
  std::vector<std::string> files;
  for (int major = std::min(newest_major, newest_cuda_major); major >= oldest_cuda_major; --major) {
    for (const std::string& folder : folders)
      files.push_back(fmt::format("{}lib{}.so.{}", folder, name, major));
  }
  return {files, fmt::format("CUDA's lib{}", name),
          "Install the CUDA toolkit, or set JACANA_CUDA_LIBRARIES to the folder that has the library."};
}

void Library::load_neighbour(const std::string& name) const {
  link_map* loaded = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) return;
  dlopen(std::filesystem::path(loaded->l_name).replace_filename(name).c_str(), RTLD_NOW | RTLD_LOCAL);
}

void* Library::address_of(const char* symbol) const {
  if (void* address = dlsym(handle_, symbol)) return address;
  throw ValueError(fmt::format("{} has no {}. Install CUDA {} or later.", file_, symbol, oldest_cuda_major));
}

}  // namespace jacana::cuda
