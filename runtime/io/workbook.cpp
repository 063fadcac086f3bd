#include "runtime/io/workbook.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include "jacana/error.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/file.hpp"
#include "runtime/io/libraries.hpp"

// libzip unpacks and Expat parses. The parts and their elements are those of ECMA-376, part 1, section 18.
namespace jacana::io {
namespace {

/// The limit on an unpacked part, and on a sheet as text.
constexpr std::size_t most_bytes = std::size_t{1} << 30;

struct Element {
  std::string name;
  std::map<std::string, std::string, std::less<>> attributes;
  std::string text;

  std::string operator[](std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? "" : found->second;
  }
};
/// Called at the end of each element, with the name of the one that holds it.
using Visitor = std::function<void(const Element& element, std::string_view parent)>;

/// What Expat's callbacks share. No exception may pass through them.
struct Walk {
  const Visitor& visit;
  std::vector<Element> open = {{}};
  std::exception_ptr error;

  template <class Step>
  static void run(void* self, const Step& step) {
    Walk& walk = *static_cast<Walk*>(self);
    try {
      if (!walk.error) step(walk);
    } catch (...) {
      walk.error = std::current_exception();
    }
  }

  static std::string unprefixed(std::string_view name) {
    return std::string(name.substr(name.find(':') + 1));
  }

  static void start(void* self, const char* name, const char** pairs) {
    run(self, [&](Walk& walk) {
      if (walk.open.size() > 100)
        throw ValueError("a workbook's elements are nested too deeply. Save it again.");
      Element& element = walk.open.emplace_back(Element{unprefixed(name)});
      for (; *pairs; pairs += 2) element.attributes[unprefixed(pairs[0])] = pairs[1];
    });
  }
  static void characters(void* self, const char* text, int size) {
    run(self, [&](Walk& walk) { walk.open.back().text.append(text, size); });
  }
  static void end(void* self, const char* /*name*/) {
    run(self, [](Walk& walk) {
      walk.visit(walk.open.back(), walk.open.rbegin()[1].name);
      walk.open.pop_back();
    });
  }
};

/// SIZE_MAX if the text is not an index.
std::size_t index_in(std::string_view text) {
  const double value = parse_number(text, '.').value_or(-1);
  return value >= 0 && value < 1e15 ? static_cast<std::size_t>(value) : SIZE_MAX;
}

bool is_date_format(std::string_view code) {
  char closing = 0;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (closing != 0) {
      if (code[i] == closing) closing = 0;
    } else if (code[i] == '"' || code[i] == '[') {
      closing = code[i] == '"' ? '"' : ']';
    } else if (code[i] == '\\' || code[i] == '_') {
      ++i;
    } else if (std::string_view("dmyhsDMYHS").find(code[i]) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

class Workbook {
 public:
  struct Sheet {
    std::string name;
    std::string part;
    bool hidden = false;
  };

  Workbook(const std::string& path, char decimal) : path_(path), decimal_(decimal) {
    const InputFile file(path);
    archive_.reset(LIBZIP(zip_open)(path.c_str(), ZIP_RDONLY, nullptr));
    if (!archive_) refuse("it is no zip archive");
    std::map<std::string, std::string> parts;
    walk("xl/_rels/workbook.xml.rels", [&](const Element& link, std::string_view /*parent*/) {
      const std::string target = link["Target"];
      const std::string& part = parts[link["Id"]] =
          target.starts_with('/') ? target.substr(1) : "xl/" + target;
      parts[link["Type"].substr(link["Type"].rfind('/') + 1)] = part;
    });
    walk("xl/workbook.xml", [&](const Element& element, std::string_view /*parent*/) {
      if (element.name == "sheet")
        sheets_.push_back({element["name"], parts[element["id"]], has_suffix(element["state"], "hidden")});
      if (element["date1904"] == "1" || element["date1904"] == "true")
        epoch_ = std::chrono::year(1904) / 1 / 1;
    });
    if (parts.contains("sharedStrings")) read_strings(parts["sharedStrings"]);
    if (parts.contains("styles")) read_styles(parts["styles"]);
  }

  const std::vector<Sheet>& sheets() const { return sheets_; }

  /// Empty if no cell reads as a number.
  std::string text_of(const Sheet& sheet) const {
    std::string text;
    std::string value;
    std::string formula;
    std::size_t line = 1;
    std::size_t column = 0;
    std::size_t next_column = 0;
    std::size_t next_line = 1;
    bool has_number = false;
    walk(sheet.part, [&](const Element& element, std::string_view parent) {
      if (element.name == "v" || (element.name == "t" && parent != "rPh")) value += element.text;
      if (element.name == "f") formula = "=" + element.text;
      if (element.name == "row")
        std::tie(next_line, next_column) =
            std::pair(element["r"].empty() ? next_line + 1 : index_in(element["r"]) + 1, 0);
      if (element.name != "c") return;
      const auto [row, place] = position_of(element["r"]).value_or(std::pair(next_line, next_column));
      next_column = place + 1;
      // A formula that was never calculated must not pass for an empty cell.
      const std::string cell =
          value.empty() && element["t"] != "str" ? formula : shown(element, std::move(value));
      value.clear();
      formula.clear();
      if (cell.empty()) return;
      if (row < line || (row == line && place < column + (text.empty() ? 0 : 1)))
        refuse("its cells are out of order");
      if (row > line) column = 0;
      check_size(text.size() + (row - line) + place + cell.size());
      text.append(row - line, '\n').append(place - column, '\t').append(cell);
      std::tie(line, column) = std::tie(row, place);
      has_number = has_number || is_number(cell);
    });
    return has_number ? text : "";
  }

 private:
  /// The line and the column of "B7".
  std::optional<std::pair<std::size_t, std::size_t>> position_of(std::string_view reference) const {
    if (reference.empty()) return std::nullopt;
    std::size_t column = 0;
    const std::size_t letters = reference.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (letters == 0 || letters > 3 || index_in(reference.substr(letters)) == SIZE_MAX)
      refuse("a cell has no place");
    for (const char letter : reference.substr(0, letters)) column = (26 * column) + (letter - 'A' + 1);
    return std::pair(index_in(reference.substr(letters)), column - 1);
  }

  std::string shown(const Element& cell, std::string value) const {
    const std::string type = cell["t"];
    if (type == "b") return value == "1" ? "TRUE" : "FALSE";
    if (type.empty() || type == "n") {
      const std::size_t style = index_in(cell["s"]);
      const double days = parse_number(value, '.').value_or(NAN);
      if (style < is_date_.size() && is_date_[style] && std::abs(days) < 1e7) return date_of(days);
      std::ranges::replace(value, '.', decimal_);
      return value;
    }
    if (type == "s" && index_in(value) >= strings_.size()) refuse("a cell's text is missing");
    if (type == "s") value = strings_[index_in(value)];
    std::ranges::replace_if(
        value, [](char sign) { return sign == '\t' || sign == '\n' || sign == '\r'; }, ' ');
    std::ranges::replace(value, '"', '\'');
    return value;
  }

  /// As text, since a count of days is seldom the unit that a model means.
  std::string date_of(double days) const {
    using namespace std::chrono;
    const sys_seconds moment = epoch_ + seconds(std::llround(days * 86'400));
    const year_month_day day(floor<std::chrono::days>(moment));
    const hh_mm_ss time(moment - sys_days(day));
    const std::string date =
        fmt::format("{}-{:02}-{:02}", static_cast<int>(day.year()), static_cast<unsigned>(day.month()),
                    static_cast<unsigned>(day.day()));
    std::string clock = fmt::format("{:02}:{:02}:{:02}", time.hours().count(), time.minutes().count(),
                                    time.seconds().count());
    if (days < 1) return clock;
    return days == std::floor(days) ? date : date + " " + clock;
  }

  void read_strings(const std::string& part) {
    std::string text;
    walk(part, [&](const Element& element, std::string_view parent) {
      if (element.name == "t" && parent != "rPh") text += element.text;
      if (element.name == "si") strings_.push_back(std::exchange(text, ""));
    });
  }

  void read_styles(const std::string& part) {
    std::map<std::size_t, bool> custom;
    walk(part, [&](const Element& element, std::string_view parent) {
      const std::size_t format = index_in(element["numFmtId"]);
      if (parent == "numFmts") custom[format] = is_date_format(element["formatCode"]);
      const bool built_in = (format >= 14 && format <= 22) || (format >= 27 && format <= 36) ||
                            (format >= 45 && format <= 58 && format != 48 && format != 49);
      if (parent == "cellXfs") is_date_.push_back(custom.contains(format) ? custom[format] : built_in);
    });
  }

  void walk(const std::string& part, const Visitor& visit) const {
    const Owned<zip_file_t> file(LIBZIP(zip_fopen)(archive_.get(), part.c_str(), ZIP_FL_NOCASE));
    if (!file) refuse(fmt::format("it has no part '{}'", part));
    const Owned<XML_ParserStruct> parser(EXPAT(XML_ParserCreate)(nullptr));
    if (!parser) throw std::bad_alloc();
    Walk state{visit};
    EXPAT(XML_SetUserData)(parser.get(), &state);
    EXPAT(XML_SetElementHandler)(parser.get(), Walk::start, Walk::end);
    EXPAT(XML_SetCharacterDataHandler)(parser.get(), Walk::characters);
    std::array<char, 1 << 16> block{};
    for (std::int64_t got = 1, total = 0; got > 0; total += got) {
      got = LIBZIP(zip_fread)(file.get(), block.data(), block.size());
      if (got < 0) refuse(LIBZIP(zip_file_strerror)(file.get()));
      const XML_Status status =
          EXPAT(XML_Parse)(parser.get(), block.data(), static_cast<int>(got), got == 0 ? 1 : 0);
      if (state.error) std::rethrow_exception(state.error);
      if (status != XML_STATUS_OK) refuse(fmt::format("its part '{}' is not XML", part));
      check_size(total);
    }
  }

  void check_size(std::size_t bytes) const {
    if (bytes <= most_bytes) return;
    throw ValueError(
        fmt::format("'{}' unpacks to more than the limit of 1 GiB. Save the sheet as CSV.", path_));
  }

  [[noreturn]] void refuse(const std::string& reason) const {
    throw ValueError(fmt::format(
        "'{}' is damaged, encrypted or not an .xlsx workbook: {}. Save it again, or as CSV.", path_, reason));
  }

  std::string path_;
  char decimal_;
  Owned<zip_t> archive_;
  std::vector<Sheet> sheets_;
  std::vector<std::string> strings_;
  std::vector<bool> is_date_;  ///< For each style.
  std::chrono::sys_days epoch_ = std::chrono::year(1899) / 12 / 30;
};

}  // namespace

std::string read_sheet(const std::string& path, const std::optional<std::string>& sheet, char decimal) {
  const Workbook book(path, decimal);
  std::string listed;
  for (const Workbook::Sheet& own : book.sheets()) {
    if (own.name == sheet) return book.text_of(own);
    listed += fmt::format("{}'{}'", listed.empty() ? "" : ", ", own.name);
  }
  if (sheet)
    throw ValueError(fmt::format("'{}' has no sheet '{}'. Set sheet to one of {}.", path, *sheet, listed));
  std::string found;
  for (const Workbook::Sheet& own : book.sheets()) {
    std::string text = own.hidden ? "" : book.text_of(own);
    if (text.empty()) continue;
    if (!found.empty())
      throw ValueError(
          fmt::format("'{}' has several sheets with numbers. Set sheet to one of {}.", path, listed));
    found = std::move(text);
  }
  return found;
}

}  // namespace jacana::io
