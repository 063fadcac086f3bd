#include "jacana/creation.hpp"
#include "tests/fuzz/targets/tensor_files.hpp"

namespace jacana::fuzz {
namespace {

std::string safetensors_file(const std::string& header, const std::string& elements) {
  return number_bytes(header.size(), 8) + header + elements;
}

/// The greatest number that ends a list of offsets.
std::uint64_t last_offset(const std::string& header) {
  std::uint64_t last = 0;
  for (std::size_t at = 0; (at = header.find("offsets", at)) != std::string::npos;) {
    at = header.find(',', at);
    if (at != std::string::npos)
      last = std::max<std::uint64_t>(last, std::strtoull(&header[at + 1], nullptr, 10));
  }
  return last;
}

void mutate_safetensors(std::string& input, Mutator& mutator) {
  if (input.size() < 8 || mutator.one_in(8)) return mutator.change_bytes(input);
  std::string header = input.substr(8, number_at(input, 0, 8));
  std::string elements = input.substr(8 + header.size());
  mutator.change_text(header);
  if (const std::uint64_t size = last_offset(header); size <= 2048) elements.resize(size, '\7');
  input = safetensors_file(header, elements);
}

Strings safetensors_seeds() {
  Strings seeds = {saved("a.safetensors", sample_tensors()),
                   saved("a.safetensors", {{"b", zeros({2}, {.dtype = bfloat16})}}),
                   safetensors_file(R"({"__metadata__": null, "\u00e9\n": {"dtype": "U8", "shape": [2], )"
                                    R"("data_offsets": [0, 2], "more": [{"a": 1.5}]}})",
                                    "ab")};
  for (const auto& named : sample_tensors()) seeds.push_back(saved("a.safetensors", {named}));
  return seeds;
}

}  // namespace

constinit const Target safetensors_target = {
    .name = "safetensors",
    .accepts = [](const std::string& input) { return loads("a.safetensors", input); },
    .seeds = safetensors_seeds,
    .words =
        [] {
          return split(
              R"(dtype shape data_offsets __metadata__ jacana.complex128: jacana.checkpoint BOOL I8 U16 BF16 F32 )"
              R"(F64 C64 F8_E5M2 null true 0, 1, ,2 [] {} "" \u0000 \ud800 "a":"b", "dtype":"U8", )"
              R"("e":{"dtype":"F64","shape":[0,2],"data_offsets":[0,0]},)",
              " ");
        },
    .mutate = mutate_safetensors,
};

}  // namespace jacana::fuzz
