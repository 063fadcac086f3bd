#include "jacana/export.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "jacana/text_file.hpp"
#include "jit/source/c_program.hpp"
#include "runtime/compile/jit.hpp"

namespace jacana {

void export_c(const Function& f, const Tensors& examples, const std::string& path,
              const ExportOptions& options) {
  std::filesystem::path file(path);
  if (file.extension() != ".c")
    throw ValueError(
        fmt::format(R"(export: the path is "{}". Give one that ends in .c, such as "model.c".)", path));
  std::vector<std::string> names = options.names;
  for (std::size_t i = 0; options.names.empty() && i < examples.size(); ++i)
    names.push_back(fmt::format("argument{}", i));
  if (names.size() != examples.size()) {
    throw ValueError(
        fmt::format("export: there are {} names for {} tensors among the examples. Give one for each.",
                    names.size(), examples.size()));
  }
  const auto [lowered, results] = trace::lower_alone("export", f, examples);
  if (is_gpu(lowered.device))
    throw ValueError(
        "export: a tensor is on a GPU. Move the examples, and what the function closes over, to the CPU.");
  const source::CProgram program =
      source::c_program(lowered.graph, file.stem().string(), names, types_of(examples), lowered.data);
  write_text_file(path, program.source);
  write_text_file(file.replace_extension(".h").string(), program.header);
}

}  // namespace jacana
