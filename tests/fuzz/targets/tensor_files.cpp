#include "tests/fuzz/targets/tensor_files.hpp"

#include <algorithm>

#include "jacana/creation.hpp"

namespace jacana::fuzz {
namespace {

std::string_view elements_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()),
          static_cast<std::size_t>(tensor.size() * itemsize(tensor.dtype()))};
}

}  // namespace

NamedTensors sample_tensors() {
  const std::vector<Shape> shapes = {{}, {3}, {2, 0}, {2, 1, 2}};
  const std::string elements(64, '\1');
  NamedTensors tensors;
  for (const DType dtype : all_dtypes) {
    if (dtype != bfloat16)
      tensors.emplace(to_string(dtype),
                      copy_from(elements.data(), shapes[(dtype + 1) % shapes.size()], dtype));
  }
  return tensors;
}

std::string saved(const std::string& path, const NamedTensors& tensors, const SaveOptions& options) {
  save(path, tensors, options);
  return read_file(path);
}

bool same_bits(const NamedTensors& a, const NamedTensors& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    const Tensor& x = one.second;
    const Tensor& y = other.second;
    return one.first == other.first && x.dtype() == y.dtype() && x.shape() == y.shape() &&
           elements_of(x) == elements_of(y);
  });
}

bool loads(const std::string& path, const std::string& input) {
  write_file(path, input);
  NamedTensors tensors;
  if (!succeeds([&] { tensors = load(path); })) return false;
  for (const auto& [name, tensor] : tensors) {
    require(is_utf8(name), "a name is UTF-8");
    require(
        tensor.dtype() != bool_ || elements_of(tensor).find_first_not_of({"\0\1", 2}) == std::string::npos,
        "a bool is 0 or 1");
  }
  save(path, tensors);
  require(same_bits(load(path), tensors), "what loads survives a round trip");
  return true;
}

std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  if (offset < bytes.size()) bytes.copy(reinterpret_cast<char*>(&value), width, offset);
  return value;
}

std::string number_bytes(std::uint64_t value, std::size_t width) {
  return {reinterpret_cast<const char*>(&value), width};
}

}  // namespace jacana::fuzz
