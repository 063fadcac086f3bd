#pragma once

#include <set>

#include "tools/driver/language/access.hpp"
#include "tools/driver/language/names.hpp"
#include "tools/driver/language/syntax.hpp"

namespace jacana::driver {

/// Runs the nodes of one program in one scope. Every failure becomes a `ScriptError` at the innermost node.
class Evaluator {
 public:
  /// Functions refer to `globals`, which must outlive their calls. Without `locals`, assignments go there
  /// too.
  Evaluator(ProgramPtr program, Names& globals, Names* locals = nullptr)
      : program_(std::move(program)), globals_(globals), locals_(locals) {}

  Value evaluate(const Node& expression);
  /// Runs the whole program, and prints the value of each outermost expression that has one.
  void run();
  /// Runs the body of a function. The `borrowed` locals are copies of an enclosing function's.
  Value result_of(const Node& body, std::set<std::string_view> borrowed);

 private:
  enum class Flow : std::uint8_t { next, break_, continue_, return_ };

  template <class Body>
  auto at(const Node& node, const Body& body);

  Value compute(const Node& node);
  tools::Values evaluate_all(const std::vector<Node>& nodes);
  Value look_up(const std::string& name) const;
  Value chain(const Node& node);
  Value dict(const Node& node);
  Value comprehension(const Node& node);
  Value call(const Node& node);
  Keys keys(const Node& subscript);
  bool holds(const Node& condition);

  Flow execute(const Node& statement);
  Flow perform(const Node& statement);
  Flow loop(const Node& statement);
  Flow with(const Node& statement);
  void command(const Node& statement);
  void assignment(const Node& statement);
  void assign(const Node& target, const Value& value);

  ProgramPtr program_;
  Names& globals_;
  Names* locals_;
  std::set<std::string_view> borrowed_;
  Value returned_;
};

}  // namespace jacana::driver
