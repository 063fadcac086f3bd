#include "jacana/callbacks.hpp"

#include <fmt/core.h>

#include "runtime/core/checks.hpp"
#include "runtime/primitives/host_call.hpp"

namespace jacana {
namespace {

/// The text before, between and after the fields.
std::vector<std::string> text_round_fields(std::string_view format) {
  std::vector<std::string> pieces(1);
  for (std::size_t i = 0; i < format.size(); ++i) {
    const std::string_view pair = format.substr(i, 2);
    if (pair[0] != '{' && pair[0] != '}') {
      pieces.back() += pair[0];
      continue;
    }
    if (pair == "{}") {
      pieces.emplace_back();
    } else if (pair == "{{" || pair == "}}") {
      pieces.back() += pair[0];
    } else {
      throw ValueError(fmt::format(
          "debug_print: the format '{}' has a lone brace. Write {{}} for a value, with nothing inside, and "
          "double a brace to print it.",
          format));
    }
    ++i;
  }
  return pieces;
}

}  // namespace

Results pure_callback(Function f, const Tensors& like, const Tensors& arguments) {
  constexpr std::string_view name = "pure_callback";
  if (like.empty()) {
    throw ValueError(
        "pure_callback: no result is declared, so the function would never run. Give a tensor with the shape "
        "and dtype of each result, or use debug_print to see a value.");
  }
  Types types;
  for (const Tensor& x : like) types.emplace_back(x.dtype(), x.shape());
  const auto checked = [f = std::move(f), types, name](const Tensors& values) {
    Tensors results = f(values);
    if (results.size() != types.size()) {
      throw TypeError(
          fmt::format("{}: the function returned {} tensors, but `like` declares {}. Make them agree.", name,
                      results.size(), types.size()));
    }
    for (std::size_t i = 0; i < types.size(); ++i) {
      if (results[i].shape() != types[i].shape) {
        throw ShapeError(
            fmt::format("{}: result {} has the shape {}, but `like` declares {}. Make them agree.", name, i,
                        to_string(results[i].shape()), to_string(types[i].shape)));
      }
      results[i] = conforming(name, fmt::format("result {}", i), results[i], types[i]);
    }
    return results;
  };
  return ops::call_where_wanted(name, checked, arguments, types);
}

void debug_print(std::string_view format, const Tensors& values, LineWriter write) {
  std::vector<std::string> pieces = text_round_fields(format);
  if (pieces.size() != values.size() + 1) {
    throw ValueError(
        fmt::format("debug_print: the format '{}' has {} fields for {} values. Write {{}} for each.", format,
                    pieces.size() - 1, values.size()));
  }
  const auto line = [pieces = std::move(pieces), write](const Tensors& x) {
    std::string text = pieces[0];
    for (std::size_t i = 0; i < x.size(); ++i) text += to_string(x[i]) + pieces[i + 1];
    write(text);
  };
  ops::print_on_host("debug_print", line, values);
}

}  // namespace jacana
