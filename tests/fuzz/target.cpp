#include "tests/fuzz/target.hpp"

#include <array>
#include <filesystem>
#include <fstream>

#include "runtime/io/encoding.hpp"
#include "tests/fuzz/confinement.hpp"

namespace jacana::fuzz {

Strings Target::make_seeds() const {
  const Confinement confinement;
  return seeds();
}

bool Target::run(const std::string& input, double seconds) const {
  const Confinement confinement(runs_programs ? std::optional(seconds) : std::nullopt);
  return accepts(input);
}

std::span<const Target* const> all_targets() {
  static constexpr std::array targets = {&script_target, &formula_target,     &csv_target,       &npy_target,
                                         &npz_target,    &safetensors_target, &checkpoint_target};
  return targets;
}

void require(bool holds, std::string_view promise) {
  if (!holds) throw std::logic_error("this does not hold: " + std::string(promise));
}

void write_file(const std::string& path, std::string_view bytes) {
  require((std::ofstream(path, std::ios::binary) << bytes << std::flush).good(), "the folder is writable");
}

std::string read_file(const std::string& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

// UTF-16 has room for nothing but Unicode's own characters.
bool is_utf8(std::string_view text) { return io::converted(text, "UTF-8", "UTF-16").has_value(); }

}  // namespace jacana::fuzz
