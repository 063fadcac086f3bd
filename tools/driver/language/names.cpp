#include "tools/driver/language/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "jacana/frontend.hpp"
#include "tools/driver/language/access.hpp"
#include "tools/driver/language/commands.hpp"
#include "tools/driver/language/globals_guard.hpp"
#include "tools/driver/language/help.hpp"
#include "tools/driver/plot/functions.hpp"
#include "tools/driver/text/display.hpp"
#include "tools/table/table.hpp"

namespace jacana::driver {
namespace {

using tools::Values;

void print_values(const Values& values, const std::string& separator) {
  std::string line;
  for (const Value& value : values) line += (&value == values.data() ? "" : separator) + display(value);
  print_line(line);
}

Value range(std::int64_t start, std::optional<std::int64_t> stop, std::int64_t step) {
  return stop ? make_range(start, *stop, step) : make_range(0, start, step);
}

Value to_integer(const Tensor& x) {
  if (!is_inexact(x.dtype())) return x.dtype() == bool_ ? x.item<std::int64_t>() : tools::item_of(x);
  const double real = x.item();
  if (std::abs(real) < 0x1p63) return static_cast<std::int64_t>(real);
  throw ValueError(fmt::format("int: {} does not fit in 64 bits.", real));
}

double to_real(const Tensor& x) {
  frontend::check_convertible("float", x);
  return x.item();
}

Value zip(const Values& sequences) {
  std::vector<Values> columns;
  for (const Value& sequence : sequences) {
    columns.push_back(Sequence(sequence).items());
    if (columns.back().size() == columns.front().size()) continue;
    throw ValueError(
        fmt::format("zip: the lengths {} and {} differ.", columns.front().size(), columns.back().size()));
  }
  Values rows;
  for (std::size_t i = 0; !columns.empty() && i < columns.front().size(); ++i) {
    Values row;
    for (const Values& column : columns) row.push_back(column[i]);
    rows.push_back(tuple_of(std::move(row)));
  }
  return list_of(std::move(rows));
}

Value enumerate(const Value& sequence) {
  return zip({make_range(0, Sequence(sequence).size(), 1), sequence});
}

void leave(int status) { throw Exit(status); }

tools::Entries language_functions() {
  return {
      {"print(*values, sep=' ')", print_values, "Writes the values on one line."},
      {"help(topic=None)", +[](const Value& topic) { print_line(help_text(topic)); },
       "Explains a function, searches for a word, or lists the names."},
      {"exit(status=0)", leave, "Ends the program."},
      {"range(start, stop=None, step=1, /)", range, "The integers from start up to, but without, stop."},
      {"len(x, /)", +[](const Value& x) { return Sequence(x).size(); }, "The number of items or rows."},
      {"list(x, /)", +[](const Value& x) { return list_of(Sequence(x).items()); },
       "The items or rows as a list."},
      {"zip(*sequences)", zip, "A list of tuples, from sequences of one length."},
      {"enumerate(x, /)", enumerate, "A list of each position with its item."},
      {"int(x, /)", to_integer, "The only element as a plain integer, rounded towards zero."},
      {"float(x, /)", to_real, "The only element as a plain float."},
      {"str(x, /)", display, "The text that print would write."},
  };
}

/// Gathers the names with a dot into a record for each namespace.
std::vector<tools::Named> with_namespaces(const std::vector<tools::Named>& dotted) {
  std::vector<tools::Named> names;
  std::map<std::string, std::vector<tools::Named>> spaces;
  for (const auto& [name, value] : dotted) {
    const std::size_t dot = name.find('.');
    if (dot == std::string::npos) {
      names.push_back({name, value});
    } else {
      spaces[name.substr(0, dot)].push_back({name.substr(dot + 1), value});
    }
  }
  for (const auto& [space, members] : spaces)
    names.push_back({space, record_of(space.c_str(), with_namespaces(members))});
  return names;
}

Names collect_names() {
  Names names;
  for (const auto& [name, value] : with_namespaces(tools::public_names())) names[name] = value;
  for (const tools::Entries& entries : {language_functions(), plot_functions()}) {
    for (const tools::Entry& entry : entries) {
      const auto [name, function] = named_function(entry);
      names[name] = function;
    }
  }
  install_guards();
  names["jit"] = transparent_jit(names["jit"]);
  // NumPy's users reach for this one first.
  names["array"] = names["asarray"];
  return names;
}

/// Insertions, deletions and replacements, where a change of case is free.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

const Names& builtin_names() {
  static const Names names = collect_names();
  return names;
}

std::string suggestion(std::string_view name, const std::vector<std::string>& known) {
  constexpr std::size_t longest = 40;
  std::size_t best = name.size() > longest ? 0 : (name.size() + 3) / 3;
  std::string advice;
  for (const std::string& candidate : known) {
    const std::size_t distance =
        best > 0 && candidate.size() <= longest ? edit_distance(name, candidate) : best;
    if (distance >= best) continue;
    best = distance;
    advice = fmt::format(" Did you mean '{}'?", candidate);
  }
  return advice;
}

}  // namespace jacana::driver
