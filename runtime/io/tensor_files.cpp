#include <fmt/core.h>

#include <filesystem>

#include "jacana/files.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/npy.hpp"
#include "runtime/io/npz.hpp"
#include "runtime/io/safetensors.hpp"

namespace jacana {
namespace {

enum class Format : std::uint8_t { npy, npz, safetensors };

Format format_of(std::string_view operation, const std::string& path) {
  if (holds_one_tensor(path)) return Format::npy;
  if (io::has_suffix(path, ".npz")) return Format::npz;
  if (io::has_suffix(path, ".safetensors")) return Format::safetensors;
  throw ValueError(fmt::format(
      "{}: the suffix of '{}' names no format that it knows. End it in .npy, .npz or .safetensors{}.",
      operation, path, operation == "load" ? ", or read a table with load_csv" : ""));
}

}  // namespace

bool holds_one_tensor(const std::string& path) { return io::has_suffix(path, ".npy"); }

void save(const std::string& path, const NamedTensors& tensors, const SaveOptions& options) {
  const Format format = format_of("save", path);
  if (format == Format::npz) return io::write_npz(path, tensors, options.compress);
  if (options.compress)
    throw ValueError(fmt::format("save: '{}' cannot be compressed. End it in .npz.", path));
  if (format == Format::safetensors) return io::write_safetensors(path, {tensors, {}});
  if (tensors.size() != 1) {
    throw ValueError(fmt::format("save: '{}' takes one tensor, not {}. End it in .npz or .safetensors.", path,
                                 tensors.size()));
  }
  io::write_npy(path, tensors.begin()->second);
}

NamedTensors load(const std::string& path, const LoadOptions& options) {
  const Format format = format_of("load", path);
  if (format == Format::npz) return io::read_npz(path, options.max_bytes);
  if (format == Format::safetensors) return io::read_safetensors(path).tensors;
  return {{std::filesystem::path(path).stem(), io::read_npy(path)}};
}

}  // namespace jacana
