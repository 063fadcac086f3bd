#include "jit/cuda/nvrtc.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>

#include "jacana/error.hpp"
#include "jit/cuda/disk_cache.hpp"
#include "jit/cuda/driver.hpp"

namespace jacana::cuda {
namespace {

int newest_usable_major() {
  try {
    return driver_major() >= oldest_cuda_major ? driver_major() : newest_cuda_major;
  } catch (const Error&) {
    // With no driver, code is only shown.
    return newest_cuda_major;
  }
}

class Nvrtc {
 public:
  Nvrtc() : library_(Library::of_toolkit("nvrtc", newest_usable_major())) {
    call("nvrtcVersion", &major_, &minor_);
    // NVRTC opens this by its name when it first compiles, and does not look in its own folder.
    library_.load_neighbour("libnvrtc-builtins.so." + version());
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    capabilities_.resize(count);
    call("nvrtcGetSupportedArchs", capabilities_.data());
  }

  std::string version() const { return fmt::format("{}.{}", major_, minor_); }
  /// Ascending.
  const std::vector<int>& capabilities() const { return capabilities_; }

  std::vector<std::string> options(Architecture architecture) const {
    // Each operation must round once, as on the CPU.
    std::vector<std::string> options = {
        fmt::format("--gpu-architecture={}_{}", architecture.portable ? "compute" : "sm",
                    architecture.capability),
        "--fmad=false",
        "--ftz=false",
        "--prec-div=true",
        "--prec-sqrt=true",
        "--std=c++17",
        "-w"};
    // Leaves out the parts of the language that we do not use, which take most of a small kernel's time.
    if (std::pair(major_, minor_) >= std::pair(12, 4)) options.emplace_back("--minimal");
    // Or it would start the driver, for a cache that ours makes needless.
    if (std::pair(major_, minor_) >= std::pair(12, 9)) options.emplace_back("--no-cache");
    return options;
  }

  std::string compile(const std::string& source, Architecture architecture) const {
    void* created = nullptr;
    const char* const* none = nullptr;
    call("nvrtcCreateProgram", &created, source.c_str(), "kernel.cu", 0, none, none);
    const std::shared_ptr<void> program(
        created, [destroy = library_.find<int(void**)>("nvrtcDestroyProgram")](void* own) { destroy(&own); });
    const std::vector<std::string> given = options(architecture);
    std::vector<const char*> texts(given.size());
    std::ranges::transform(given, texts.begin(), &std::string::c_str);
    if (attempt("nvrtcCompileProgram", created, static_cast<int>(texts.size()), texts.data()) != 0) {
      constexpr std::size_t longest_log = 2000;
      throw Error(
          fmt::format("CUDA: NVRTC {} could not compile a kernel with {}. Check the toolkit, or use the "
                      "device \"cpu\".\n{}",
                      version(), given[0], text_of(created, "ProgramLog").substr(0, longest_log)));
    }
    return architecture.portable ? text_of(created, "PTX") : read(created, "CUBIN");
  }

 private:
  template <class... Arguments>
  int attempt(const std::string& symbol, Arguments... arguments) const {
    return library_.find<int(Arguments...)>(symbol.c_str())(arguments...);
  }

  template <class... Arguments>
  void call(const std::string& symbol, Arguments... arguments) const {
    const int status = attempt(symbol, arguments...);
    if (status == 0) return;
    throw Error(fmt::format("CUDA: {} failed with {}.", symbol,
                            library_.find<const char*(int)>("nvrtcGetErrorString")(status)));
  }

  std::string read(void* program, std::string_view part) const {
    std::size_t size = 0;
    call(fmt::format("nvrtcGet{}Size", part), program, &size);
    std::string bytes(size, '\0');
    call(fmt::format("nvrtcGet{}", part), program, bytes.data());
    return bytes;
  }

  std::string text_of(void* program, std::string_view part) const {
    std::string text = read(program, part);
    std::erase(text, '\0');
    return text;
  }

  Library library_;
  int major_ = 0;
  int minor_ = 0;
  std::vector<int> capabilities_;
};

const Nvrtc& nvrtc() {
  static const Nvrtc& instance = *new Nvrtc;
  return instance;
}

}  // namespace

void load_nvrtc() { nvrtc(); }

bool can_compile_for(int capability) { return capability >= nvrtc().capabilities().front(); }

Architecture architecture_for(int capability) {
  const std::vector<int>& known = nvrtc().capabilities();
  const auto later = std::ranges::upper_bound(known, capability);
  if (can_compile_for(capability)) return {*(later - 1), *(later - 1) != capability};
  throw ValueError(fmt::format("NVRTC {} cannot compile for sm_{}. Install an older CUDA toolkit.",
                               nvrtc().version(), capability));
}

std::string build(const std::string& source, Architecture architecture) {
  std::string key = "NVRTC " + nvrtc().version();
  for (const std::string& option : nvrtc().options(architecture)) key += " " + option;
  key += "\n" + source;
  DiskCache& cache = DiskCache::of_user();
  if (std::optional<std::string> known = cache.find(key)) return std::move(*known);
  std::string image = nvrtc().compile(source, architecture);
  cache.store(key, image);
  return image;
}

}  // namespace jacana::cuda
