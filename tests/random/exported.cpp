#include "tests/random/exported.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "jacana/export.hpp"
#include "jacana/text_file.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {

std::optional<Tensors> run_exported(const Function& f, const Tensors& inputs, const Tensors& like_results) {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / fmt::format("jacana-exported-{}", getpid());
  std::filesystem::create_directory(folder);
  const std::shared_ptr<void> cleanup(nullptr, [&](void* /*none*/) { std::filesystem::remove_all(folder); });
  try {
    export_c(f, inputs, folder / "model.c");
  } catch (const ValueError& error) {
    if (std::string_view(error.what()).find("is not generated code") == std::string_view::npos) throw;
    return std::nullopt;
  }
  std::string arguments;
  for (std::size_t i = 0; i < inputs.size() + like_results.size(); ++i)
    arguments += fmt::format("arrays[{}], ", i);
  write_text_file(folder / "call.c", fmt::format(R"(#include "model.c"
static double workspace[MODEL_WORKSPACE_BYTES / 8 + 1];
int call(void** arrays) {{ return model({}workspace); }}
)",
                                                 arguments));
  const std::string command = fmt::format(
      "${{CC:-cc}} -std=c99 -Wall -Wextra -pedantic -Werror -O1 -march=native -shared -fPIC '{0}/call.c' "
      "-o '{0}/call.so' -lm",
      folder.string());
  // NOLINTNEXTLINE(cert-env33-c,concurrency-mt-unsafe): the compiler is what is being asked.
  if (std::system(command.c_str()) != 0) throw std::runtime_error("the exported code does not compile");
  const std::unique_ptr<void, int (*)(void*)> library(dlopen((folder / "call.so").c_str(), RTLD_NOW),
                                                      dlclose);
  if (!library) throw std::runtime_error("the exported code does not load");

  std::vector<const void*> arrays;
  for (const Tensor& input : inputs) arrays.push_back(input.data());
  std::vector<std::vector<std::byte>> buffers;
  for (const Tensor& like : like_results)
    arrays.push_back(buffers.emplace_back(like.size() * itemsize(like.dtype()), std::byte{0x55}).data());
  const auto call = reinterpret_cast<int (*)(const void* const*)>(dlsym(library.get(), "call"));
  if (const int status = call(arrays.data()))
    throw std::runtime_error(fmt::format("the status is {}", status));
  Tensors results;
  for (const Tensor& like : like_results)
    results.push_back(copy_from(buffers[results.size()].data(), like.shape(), like.dtype()));
  return results;
}

}  // namespace jacana::testing
