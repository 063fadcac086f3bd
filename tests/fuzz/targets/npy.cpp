#include <algorithm>

#include "tests/fuzz/targets/tensor_files.hpp"

namespace jacana::fuzz {
namespace {

std::string npy_file(int version, const std::string& header, const std::string& elements) {
  return "\x93NUMPY" + number_bytes(version, 2) + number_bytes(header.size(), version == 1 ? 2 : 4) + header +
         elements;
}

/// The product of the numbers in a header is the size of its elements: those in "'<f8'" and "(2, 3)" give 48.
std::uint64_t bytes_described(const std::string& header) {
  constexpr const char* digits = "0123456789";
  std::uint64_t product = 1;
  for (std::size_t at = 0; (at = header.find_first_of(digits, at)) != std::string::npos;
       at = header.find_first_not_of(digits, at)) {
    product *= std::strtoull(&header[at], nullptr, 10);
  }
  return product;
}

void mutate_npy(std::string& input, Mutator& mutator) {
  const std::size_t start = number_at(input, 6, 1) == 1 ? 10 : 12;
  if (input.size() < start || mutator.one_in(4)) return mutator.change_bytes(input);
  std::string header = input.substr(start, number_at(input, 8, start - 8));
  std::string elements = input.substr(start + header.size());
  header.erase(header.find_last_not_of(" \n") + 1);
  mutator.change_text(header);
  if (const std::uint64_t size = bytes_described(header); size <= 1024) elements.resize(size, '\7');
  input = npy_file(1 + static_cast<int>(mutator.below(3)), header, elements);
}

Strings npy_seeds() {
  Strings seeds;
  for (const auto& named : sample_tensors()) seeds.push_back(saved("a.npy", {named}));
  seeds.push_back(
      npy_file(2, "{'descr': '>c8', 'fortran_order': True, 'shape': (2, 1, 3)}", std::string(48, 'a')));
  seeds.push_back(npy_file(3, R"({"shape": (2L,), "fortran_order": False, "descr": "?"})", "ab"));
  return seeds;
}

}  // namespace

constinit const Target npy_target = {
    .name = "npy",
    .accepts = [](const std::string& input) { return loads("a.npy", input); },
    .seeds = npy_seeds,
    .words =
        [] {
          return split(
              "descr shape fortran_order True False b1 u2 i8 f2 c16 d float32 O < > = | 1, 0, 2, ( ) [ L '",
              " ");
        },
    .mutate = mutate_npy,
};

}  // namespace jacana::fuzz
