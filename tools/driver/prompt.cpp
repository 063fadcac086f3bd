#include "tools/driver/prompt.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <utility>

#include "jacana/inspect.hpp"
#include "jacana/interrupt.hpp"
#include "jacana/text_file.hpp"
#include "tools/driver/language/evaluator.hpp"
#include "tools/driver/language/lexer.hpp"
#include "tools/driver/line_editor.hpp"
#include "tools/driver/text/display.hpp"

namespace jacana::driver {
namespace {

/// Some work cannot stop, and there the third Ctrl-C in a row ends the program.
void on_ctrl_c(int signal) {
  constexpr std::string_view notice =
      "\nThis step cannot stop halfway. Wait for it, or press Ctrl-C again to quit.\n";
  static std::atomic<bool> warned = false;
  if (request_interrupt()) {
    warned = false;
  } else if (warned.exchange(true)) {
    _exit(128 + signal);
  } else {
    const int saved = errno;
    std::ignore = write(STDERR_FILENO, notice.data(), notice.size());
    errno = saved;
  }
}

/// Without SA_RESTART, so that Ctrl-C ends the reading of a line too.
void catch_ctrl_c() {
  struct sigaction action = {};
  action.sa_handler = on_ctrl_c;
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
  /// Without an editor, it reads the standard input as it comes.
  explicit StatementReader(std::optional<LineEditor> terminal) : terminal_(std::move(terminal)) {}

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
    if (terminal_ && withdraw_interrupt()) {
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
    std::optional<std::string> line = terminal_ ? terminal_->read(prompt) : piped_line();
    if (!line || line->size() <= longest_line) return line;
    throw ValueError(fmt::format("line {} of the input is longer than the limit of {} MiB. Split it.",
                                 lines_read_, longest_line >> 20));
  }

  /// Gives up on a line that is too long, which may be endless.
  std::optional<std::string> piped_line() const {
    std::string line;
    int byte = 0;
    while ((byte = std::getchar()) != EOF && byte != '\n') {
      line += static_cast<char>(byte);
      if (line.size() > longest_line) return line;
    }
    if (lines_read_ == 1 && line.starts_with("\uFEFF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    return byte == EOF && line.empty() ? std::nullopt : std::optional(line);
  }

  std::optional<LineEditor> terminal_;
  std::size_t lines_read_ = 0;
  std::optional<std::string> waiting_;  ///< The line that showed the last block to have ended.
};

}  // namespace

bool run_prompt(Names& globals) {
  const bool terminal = isatty(STDIN_FILENO) == 1;
  if (terminal) {
    catch_ctrl_c();
    print_line(fmt::format("Jacana {} ({}). Type help() for help, and exit() or Ctrl-D to leave.", version(),
                           config::isa()));
  }
  bool failed = false;
  StatementReader reader(terminal ? std::optional(LineEditor(globals)) : std::nullopt);
  while (const SourcePtr source = reader.next()) {
    try {
      Evaluator(parse_script(source), globals).run();
    } catch (const Error& error) {
      print_problem(error.what());
      failed = true;
    }
    withdraw_interrupt();
  }
  if (terminal) print_line("");
  return terminal || !failed;
}

}  // namespace jacana::driver
