#pragma once

#include <functional>

#include "jacana/tensor.hpp"

/// NumPy's format for one array: a magic string, a version, a header that is a Python dict, and the elements.
namespace jacana::io {

/// Fills `destination` with the next `count` bytes of a file.
using ByteReader = std::function<void(void* destination, std::int64_t count)>;

/// Takes exactly `size` bytes. `label` names them in errors.
Tensor read_npy(const ByteReader& read, std::int64_t size, const std::string& label);
Tensor read_npy(const std::string& path);

/// What comes before the elements. Throws for bfloat16, which the format lacks.
std::string npy_header(const Tensor& tensor, const std::string& label);
void write_npy(const std::string& path, const Tensor& tensor);

}  // namespace jacana::io
