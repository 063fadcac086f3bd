#pragma once

#include "tools/driver/language/lexer.hpp"
#include "tools/driver/language/syntax.hpp"

namespace jacana::driver {

/// A cursor over tokens, and the grammar of expressions: Python's, with "^" for a power.
class ExpressionParser {
 public:
  ExpressionParser(const Source& source, Dialect dialect)
      : source_(source), tokens_(tokenize(source, dialect)) {}

  Node expression();
  /// With commas, a tuple.
  Node expressions();
  /// What a `for` assigns to.
  Node loop_target();
  /// A function without its body. Stops before `closing`.
  Node parameters(std::string name, std::string_view closing);
  /// Refuses a node that cannot be assigned to.
  void check_target(const Node& node) const;

  const Token& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  bool sees(std::string_view symbol, std::size_t ahead = 0) const;
  bool sees(Token::Kind kind) const { return peek().kind == kind; }
  const Token& take() { return tokens_[at_++]; }

  template <class Wanted>
  bool accept(Wanted wanted) {
    const bool seen = sees(wanted);
    at_ += seen ? 1 : 0;
    return seen;
  }

  void expect(std::string_view symbol);
  std::string expect_name();
  /// Without children, at the next token.
  Node node(Node::Kind kind) const { return {.kind = kind, .offset = peek().offset}; }

  [[noreturn]] void expected(std::string_view wanted) const;
  [[noreturn]] void refuse(std::size_t offset, const std::string& problem) const;

  /// Counts levels of the tree for a scope, which keeps recursion off the stack's end.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser) : parser_(parser), outer_(parser.depth_) { deepen(); }
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { parser_.depth_ = outer_; }

    void deepen();

   private:
    ExpressionParser& parser_;
    int outer_;
  };

 private:
  /// Operators that bind at least as tightly as `level`.
  Node operations(int level);
  Node prefixed(int level);
  Node postfixed();
  Node atom();
  Node list();
  Node dict();
  Node argument();
  Node subscript_item();
  /// Items with commas between, up to and including `closing`.
  void items(Node& parent, Node (ExpressionParser::*item)(), std::string_view closing);
  bool sees_expression() const;

  const Source& source_;
  std::vector<Token> tokens_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace jacana::driver
