#include "tools/driver/prompt.hpp"

#include <editline/readline.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cstring>
#include <utility>

#include "jacana/inspect.hpp"
#include "tools/driver/language/display.hpp"
#include "tools/driver/language/evaluator.hpp"
#include "tools/driver/language/lexer.hpp"

namespace jacana::driver {
namespace {

using CString = std::unique_ptr<char, decltype([](char* text) { std::free(text); })>;

/// libedit's callbacks take no context.
const Names* completed_globals = nullptr;

/// Gives the matches one by one, starting afresh when `state` is 0.
char* complete_name(const char* prefix, int state) {
  static std::vector<std::string> matches;
  if (state == 0) {
    matches.clear();
    for (const Names* scope : {completed_globals, &builtin_names()}) {
      for (auto at = scope->lower_bound(prefix); at != scope->end() && at->first.starts_with(prefix); ++at) {
        matches.push_back(at->first);
      }
    }
  }
  return std::cmp_less(state, matches.size()) ? strdup(matches[state].c_str()) : nullptr;
}

char** complete(const char* prefix, int /*start*/, int /*end*/) {
  rl_attempted_completion_over = 1;
  rl_completion_append_character = '\0';
  if (*prefix != '\0') return rl_completion_matches(prefix, complete_name);
  rl_insert_text("    ");
  return nullptr;
}

void prepare_terminal(const Names& globals) {
  static std::string word_breaks = " \t\"'`()[]{},:;=+-*/%@^&|~<>";
  std::setlocale(LC_CTYPE, "");
  completed_globals = &globals;
  rl_basic_word_break_characters = word_breaks.data();
  rl_attempted_completion_function = complete;
  // Without SA_RESTART, so that Ctrl-C ends the reading of a line too. A second one ends a long kernel.
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    if (interrupted.exchange(true)) _exit(128 + signal);
  };
  sigaction(SIGINT, &action, nullptr);
}

bool opens_block(std::string_view line) {
  constexpr std::array words = {"def", "for", "if", "while", "with"};
  return std::ranges::find(words, leading_word(line)) != words.end();
}

bool is_blank(std::string_view line) { return line.find_first_not_of(" \t\r") == std::string_view::npos; }

/// Gathers lines into whole statements.
class StatementReader {
 public:
  explicit StatementReader(bool terminal) : terminal_(terminal) {}

  /// Null at the end of the input.
  SourcePtr next() {
    const std::size_t first_line = terminal_ ? 1 : lines_read_ + (waiting_ ? 0 : 1);
    std::optional<std::string> line = waiting_ ? std::exchange(waiting_, std::nullopt) : read_line(">>> ");
    const bool in_block = line && opens_block(*line);
    std::string text;
    for (int brackets = 0; line; line = read_line("... ")) {
      if (!text.empty() && brackets <= 0 && !text.ends_with("\\\n") && !continues_block(*line)) {
        waiting_ = std::move(line);
        break;
      }
      text += *line + "\n";
      brackets += bracket_balance(*line);
      if (!in_block && brackets <= 0 && !line->ends_with('\\')) break;
    }
    if (terminal_ && interrupted.exchange(false)) {
      print_line("");
      text = "\n";
    }
    return text.empty() ? nullptr : make_source("input", std::move(text), first_line);
  }

 private:
  /// At a terminal, an empty line is how to end a block.
  bool continues_block(std::string_view line) const {
    if (is_blank(line)) return !terminal_;
    const std::string_view word = leading_word(line);
    return line.find_first_of(" \t#") == 0 || word == "elif" || word == "else";
  }

  std::optional<std::string> read_line(const char* prompt) {
    ++lines_read_;
    if (terminal_) {
      const CString line(readline(prompt));
      if (line && !is_blank(line.get())) add_history(line.get());
      return line ? std::optional<std::string>(line.get()) : std::nullopt;
    }
    std::string line;
    int byte = 0;
    while ((byte = std::getchar()) != EOF && byte != '\n') line += static_cast<char>(byte);
    if (lines_read_ == 1 && line.starts_with("\uFEFF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    return byte == EOF && line.empty() ? std::nullopt : std::optional(line);
  }

  bool terminal_;
  std::size_t lines_read_ = 0;
  std::optional<std::string> waiting_;  ///< The line that showed the last block to have ended.
};

}  // namespace

bool run_prompt(Names& globals) {
  const bool terminal = isatty(STDIN_FILENO) == 1;
  if (terminal) {
    prepare_terminal(globals);
    print_line(fmt::format("Jacana {} ({}). Type help() for help, and exit() or Ctrl-D to leave.", version(),
                           config::isa()));
  }
  bool failed = false;
  StatementReader reader(terminal);
  while (const SourcePtr source = reader.next()) {
    try {
      Evaluator(parse_script(source), globals).run();
    } catch (const Error& error) {
      print_problem(error.what());
      failed = true;
    }
    interrupted = false;
  }
  if (terminal) print_line("");
  return terminal || !failed;
}

}  // namespace jacana::driver
