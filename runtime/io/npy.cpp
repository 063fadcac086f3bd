#include "runtime/io/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <numeric>
#include <optional>

#include "jacana/manipulation.hpp"
#include "runtime/io/elements.hpp"
#include "runtime/io/file.hpp"

namespace jacana::io {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
/// All that version 1 can hold. Only arrays of records need more.
constexpr std::uint32_t longest_npy_header = 65'535;

/// In the order of `all_dtypes`, with none for bfloat16.
constexpr std::array<std::string_view, all_dtypes.size()> type_codes = {
    "b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "", "f4", "f8", "c8", "c16"};
constexpr std::string_view type_letters = "?bhiqBHIQe fdFD";

/// NumPy writes "f8", and the format allows its other spellings too: "d" and "float64".
std::optional<DType> dtype_spelled(std::string_view code) {
  for (const DType dtype : all_dtypes) {
    const bool matches =
        code == type_codes[dtype] || code == type_letters.substr(dtype, 1) || code == to_string(dtype);
    if (matches && dtype != bfloat16) return dtype;
  }
  return std::nullopt;
}

[[noreturn]] void refuse(const std::string& label, const std::string& reason) {
  throw ValueError(
      fmt::format("{} is cut off, damaged or not a .npy file: {}. Use another copy.", label, reason));
}

struct NpyHeader {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
};

/// Reads "{'descr': '<f8', 'fortran_order': False, 'shape': (2, 3), }".
class HeaderParser {
 public:
  HeaderParser(std::string_view text, const std::string& label) : text_(text), label_(label) {}

  NpyHeader run() {
    std::vector<std::string_view> wanted = {"descr", "fortran_order", "shape"};
    for (expect("{"); !accept("}"); accept(",")) {
      const std::string_view key = quoted();
      expect(":");
      if (std::erase(wanted, key) == 0) fail();
      if (key == "descr") read_dtype();
      if (key == "shape") read_shape();
      if (key != "fortran_order") continue;
      header_.fortran_order = accept("True");
      if (!header_.fortran_order) expect("False");
    }
    if (!wanted.empty()) fail();
    return header_;
  }

 private:
  [[noreturn]] void fail() const { refuse(label_, "its header does not describe an array"); }

  bool accept(std::string_view word) {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\r\n"), text_.size()));
    if (!text_.starts_with(word)) return false;
    text_.remove_prefix(word.size());
    return true;
  }

  void expect(std::string_view word) {
    if (!accept(word)) fail();
  }

  std::string_view quoted() {
    const bool single = accept("'");
    if (!single) expect("\"");
    const std::string_view content = text_.substr(0, text_.find(single ? '\'' : '"'));
    text_.remove_prefix(std::min(content.size() + 1, text_.size()));
    return content;
  }

  void read_dtype() {
    const std::string_view written = accept("[") ? "records" : quoted();
    header_.big_endian = written.starts_with('>');
    const std::optional<DType> dtype =
        dtype_spelled(written.substr(written.find_first_of("<>|=") == 0 ? 1 : 0));
    if (!dtype) {
      throw ValueError(fmt::format(
          "{} has the dtype '{:.20}', which Jacana lacks. Save plain arrays of numbers, not objects, text, "
          "dates or records.",
          label_, written));
    }
    header_.type.dtype = *dtype;
  }

  void read_shape() {
    for (expect("("); !accept(")"); accept(",")) {
      std::int64_t extent = 0;
      const auto [end, error] = std::from_chars(text_.begin(), text_.end(), extent);
      if (error != std::errc()) fail();
      header_.type.shape.push_back(extent);
      text_.remove_prefix(end - text_.begin());
      // Python 2 marked its long integers.
      accept("L");
    }
  }

  std::string_view text_;
  const std::string& label_;
  NpyHeader header_;
};

/// Subtracts the length of the header from `size`.
NpyHeader read_header(const ByteReader& read, std::int64_t& size, const std::string& label) {
  const auto next = [&](std::int64_t count) {
    if (count > size) refuse(label, "it ends within its header");
    std::string bytes(count, ' ');
    read(bytes.data(), count);
    size -= count;
    return bytes;
  };
  if (next(magic.size()) != magic) refuse(label, "it does not start as one");
  const int version = static_cast<unsigned char>(next(2)[0]);
  if (version < 1 || version > 3) refuse(label, fmt::format("its version is {}, not 1, 2 or 3", version));
  std::uint32_t length = 0;
  next(version == 1 ? 2 : 4).copy(reinterpret_cast<char*>(&length), sizeof(length));
  if (length > longest_npy_header)
    refuse(label, fmt::format("its header takes {} bytes, and the limit is {}", length, longest_npy_header));
  const NpyHeader header = HeaderParser(next(length), label).run();
  if (!is_possible(header.type)) refuse(label, "its shape is impossible");
  return header;
}

void swap_bytes(std::span<char> bytes, DType dtype) {
  const std::int64_t width = itemsize(is_complex(dtype) ? real_dtype(dtype) : dtype);
  for (auto number = bytes.begin(); number != bytes.end(); number += width)
    std::reverse(number, number + width);
}

}  // namespace

Tensor read_npy(const ByteReader& read, std::int64_t size, const std::string& label) {
  NpyHeader header = read_header(read, size, label);
  if (header.type.bytes() < size) {
    throw ValueError(
        fmt::format("{} has {} bytes after its array: it is damaged, or several arrays were saved to it. Use "
                    "another copy, or save them as a .npz.",
                    label, size - header.type.bytes()));
  }
  if (header.type.bytes() > size)
    refuse(label, fmt::format("its array takes {} bytes, but it holds {}", header.type.bytes(), size));
  if (header.fortran_order) std::ranges::reverse(header.type.shape);
  Tensor stored = tensor_from_bytes(header.type, [&](std::span<char> bytes) {
    read(bytes.data(), size);
    if (header.big_endian) swap_bytes(bytes, header.type.dtype);
  });
  if (!header.fortran_order) return stored;
  std::vector<int> axes(stored.ndim());
  std::iota(axes.rbegin(), axes.rend(), 0);
  return permute_dims(stored, axes);
}

Tensor read_npy(const std::string& path) {
  const InputFile file(path);
  std::int64_t offset = 0;
  const auto read = [&](void* destination, std::int64_t count) {
    file.read(offset, count, destination);
    offset += count;
  };
  return read_npy(read, file.size(), fmt::format("'{}'", path));
}

std::string npy_header(const Tensor& tensor, const std::string& label) {
  if (tensor.dtype() == bfloat16) {
    throw ValueError(fmt::format(
        "cannot write {}: NumPy's files have no bfloat16. Cast to float32, or use .safetensors.", label));
  }
  std::string extents;
  for (const std::int64_t extent : tensor.shape()) extents += fmt::format("{}, ", extent);
  std::string text =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({})}}",
                  itemsize(tensor.dtype()) == 1 ? '|' : '<', type_codes[tensor.dtype()], extents);
  // The elements start at a multiple of 64 bytes, after the version, the length and a line end.
  text.append(63 - ((magic.size() + 4 + text.size()) % 64), ' ').append("\n");
  const std::string fields = {1, 0, static_cast<char>(text.size() % 256),
                              static_cast<char>(text.size() / 256)};
  return std::string(magic) + fields + text;
}

void write_npy(const std::string& path, const Tensor& tensor) {
  const std::string header = npy_header(tensor, fmt::format("'{}'", path));
  replace_file(path, std::array<std::string_view, 2>{header, bytes_of(tensor)});
}

}  // namespace jacana::io
