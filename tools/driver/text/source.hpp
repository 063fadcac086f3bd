#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "jacana/error.hpp"

namespace jacana::driver {

struct Source {
  std::string name;  ///< A path, or the option that gave the text.
  std::string text;
  std::size_t first_line = 1;
};
using SourcePtr = std::shared_ptr<const Source>;

inline SourcePtr make_source(std::string name, std::string text, std::size_t first_line = 1) {
  return std::make_shared<const Source>(Source{std::move(name), std::move(text), first_line});
}

/// With spaces for tabs and other control characters, which would steer a terminal.
std::string printable(std::string_view text);

/// An error with its place: "name:line:column: problem", then the line and a mark under the column.
class ScriptError : public Error {
 public:
  ScriptError(const Source& source, std::size_t offset, std::string_view problem);
};

}  // namespace jacana::driver
