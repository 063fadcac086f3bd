#include "tools/driver/line_editor.hpp"

#include <editline/readline.h>
#include <fcntl.h>
#include <unistd.h>

#include <clocale>
#include <cstring>
#include <utility>

#include "jacana/text_file.hpp"
#include "tools/driver/language/access.hpp"
#include "tools/driver/language/commands.hpp"
#include "tools/driver/text/display.hpp"

namespace jacana::driver {
namespace {

using CString = std::unique_ptr<char, decltype([](char* text) { std::free(text); })>;
using Words = std::vector<std::string>;

// libedit's callbacks take no context.
const Names* completed_globals = nullptr;
Words completions;

const Value* value_named(std::string_view name) {
  for (const Names* scope : {completed_globals, &builtin_names()}) {
    if (const auto found = scope->find(name); found != scope->end()) return &found->second;
  }
  return nullptr;
}

/// What a path such as "linalg" or "jd.scalarize" names. Only records are entered, so nothing is computed.
const Value* value_at(std::string_view path) {
  const Value* value = value_named(path.substr(0, path.find('.')));
  while (value && path.find('.') != std::string_view::npos) {
    path.remove_prefix(path.find('.') + 1);
    const auto* container = value->get<tools::ContainerPtr>();
    value = container ? (*container)->find(std::string(path.substr(0, path.find('.')))) : nullptr;
  }
  return value;
}

/// All that could stand in the place of `word`, which follows `before` on its line.
Words candidates(std::string_view word, std::string_view before) {
  Words names;
  if (before == ":") {
    for (const ColonCommand& command : colon_commands()) names.emplace_back(command.name);
  } else if (const std::size_t slash = word.rfind('/'); slash != std::string_view::npos) {
    // A slash does not end a word, for the sake of paths.
    names = candidates(word.substr(slash + 1), "");
    for (std::string& name : names) name.insert(0, word.substr(0, slash + 1));
  } else if (const std::size_t dot = word.rfind('.'); dot != std::string_view::npos) {
    if (const Value* object = value_at(word.substr(0, dot))) names = attribute_names(*object);
    for (std::string& name : names) name.insert(0, word.substr(0, dot + 1));
  } else {
    for (const Names* scope : {completed_globals, &builtin_names()}) {
      for (const auto& entry : *scope) names.push_back(entry.first);
    }
  }
  return names;
}

/// Gives the matches one by one, starting afresh when `state` is 0.
char* next_completion(const char* /*word*/, int state) {
  return std::cmp_less(state, completions.size()) ? strdup(completions[state].c_str()) : nullptr;
}

char** complete(const char* word, int start, int /*end*/) {
  // `start` counts characters, so the word may lie some bytes further on.
  const std::string_view line = rl_line_buffer;
  const std::string_view before = line.substr(0, std::min(line.find(word, start), line.size()));
  rl_completion_append_character = '\0';
  // libedit goes on to the names of files unless it is told that the search is over.
  if (before.ends_with('\'') || before.ends_with('"')) return nullptr;
  rl_attempted_completion_over = 1;
  if (*word == '\0' && before != ":") {
    rl_insert_text("    ");
    return nullptr;
  }
  completions = candidates(word, before);
  std::erase_if(completions, [&](const std::string& name) { return !name.starts_with(word); });
  return rl_completion_matches(word, next_completion);
}

std::string history_path() {
  if (const char* chosen = std::getenv("JACANA_HISTORY")) return chosen;
  const char* home = std::getenv("HOME");
  return home ? std::string(home) + "/.jacana_history" : "";
}

/// The file has a line for each entry, and is cut to the last ones when it has twice as many.
void recall_history(const std::string& path) {
  constexpr std::size_t most_lines = 1000;
  if (access(path.c_str(), F_OK) != 0) return;
  const std::string text = read_text_file(path);
  std::vector<std::size_t> starts = {0};
  for (std::size_t end = 0; (end = text.find('\n', end)) != std::string::npos;) starts.push_back(++end);
  const std::size_t first = starts.size() - std::min(starts.size(), most_lines + 1);
  for (std::size_t i = first; i + 1 < starts.size(); ++i)
    add_history(text.substr(starts[i], starts[i + 1] - starts[i] - 1).c_str());
  if (first > most_lines) write_text_file(path, std::string_view(text).substr(starts[first]));
}

/// Appends at once, so that neither a crash nor a second prompt loses lines. A home that cannot be written to
/// just keeps none.
void remember(const std::string& path, const std::string& line) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return;
  std::ignore = write(file, (line + "\n").c_str(), line.size() + 1);
  close(file);
}

}  // namespace

LineEditor::LineEditor(const Names& globals) : history_path_(history_path()) {
  static std::string word_breaks = " \t\"'`()[]{},:;=+-*%@^&|~<>";
  std::setlocale(LC_CTYPE, "");
  completed_globals = &globals;
  rl_basic_word_break_characters = word_breaks.data();
  rl_attempted_completion_function = complete;
  using_history();
  try {
    recall_history(history_path_);
  } catch (const Error& error) {
    print_problem(std::string("jacana: no history is kept: ") + error.what());
    history_path_.clear();
  }
}

std::optional<std::string> LineEditor::read(const char* prompt) const {
  const CString typed(readline(prompt));
  if (!typed) return std::nullopt;
  std::string line = typed.get();
  if (line.find_first_not_of(" \t") != std::string::npos) {
    add_history(line.c_str());
    remember(history_path_, line);
  }
  return line;
}

}  // namespace jacana::driver
