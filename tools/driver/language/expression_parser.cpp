#include "tools/driver/language/expression_parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

namespace jacana::driver {
namespace {

using Kind = Node::Kind;

constexpr int not_level = 3;
constexpr int comparison_level = 4;
constexpr int sign_level = 10;
constexpr int power_level = 11;

/// How tightly a binary operator binds; 0 for any other token.
int level_of(const Token& token) {
  static constexpr std::array<std::pair<std::string_view, int>, 21> levels = {
      {{"or", 1}, {"and", 2}, {"<", 4},  {"<=", 4}, {">", 4},  {">=", 4},  {"==", 4},
       {"!=", 4}, {"|", 5},   {"&", 6},  {"<<", 7}, {">>", 7}, {"+", 8},   {"-", 8},
       {"*", 9},  {"/", 9},   {"//", 9}, {"%", 9},  {"@", 9},  {"**", 11}, {"^", 11}}};
  for (const auto& [symbol, level] : levels) {
    if (token.kind == Token::Kind::symbol && token.text == symbol) return level;
  }
  return 0;
}

std::string describe(const Token& token) {
  constexpr std::size_t longest = 30;
  switch (token.kind) {
    case Token::Kind::newline:
    case Token::Kind::end: return "the end of the line";
    case Token::Kind::indent: return "an indented line";
    case Token::Kind::dedent: return "the end of the block";
    default: return token.text.size() > longest ? "something else" : fmt::format("'{}'", token.text);
  }
}

/// Makes `first` the first child of `parent`.
Node above(Node first, Node parent) {
  parent.children.push_back(std::move(first));
  return parent;
}

}  // namespace

void ExpressionParser::Nesting::deepen() {
  constexpr int deepest = 200;
  if (++parser_.depth_ <= deepest) return;
  parser_.refuse(parser_.peek().offset,
                 fmt::format("more than {} levels are nested. Name some of the parts", deepest));
}

bool ExpressionParser::sees(std::string_view symbol, std::size_t ahead) const {
  return peek(ahead).kind == Token::Kind::symbol && peek(ahead).text == symbol;
}

bool ExpressionParser::sees_expression() const {
  constexpr std::array starts = {"(", "[", "{", "+", "-", "~", "not", "lambda"};
  return sees(Token::Kind::name) || sees(Token::Kind::literal) ||
         std::ranges::any_of(starts, [&](const char* symbol) { return sees(symbol); });
}

void ExpressionParser::expect(std::string_view symbol) {
  if (!accept(symbol)) expected(fmt::format("'{}'", symbol));
}

std::string ExpressionParser::expect_name() {
  if (!sees(Token::Kind::name)) expected("a name");
  return std::string(take().text);
}

void ExpressionParser::expected(std::string_view wanted) const {
  refuse(peek().offset, fmt::format("expected {}, but found {}", wanted, describe(peek())));
}

void ExpressionParser::refuse(std::size_t offset, const std::string& problem) const {
  throw ScriptError(source_, offset, "syntax error: " + problem + ".");
}

Node ExpressionParser::expressions() {
  Node first = expression();
  if (!sees(",")) return first;
  Node tuple{.kind = Kind::tuple, .offset = first.offset};
  tuple.children.push_back(std::move(first));
  while (accept(",") && sees_expression()) tuple.children.push_back(expression());
  return tuple;
}

Node ExpressionParser::expression() {
  if (sees("lambda")) {
    const Nesting nesting(*this);
    const std::size_t start = take().offset;
    Node function = parameters("lambda", ":");
    function.offset = start;
    expect(":");
    Node body = node(Kind::return_);
    function.children.push_back(above(expression(), std::move(body)));
    return function;
  }
  Node value = operations(1);
  if (!sees("if")) return value;
  const Nesting nesting(*this);
  Node choice = node(Kind::choice);
  take();
  choice.children.push_back(operations(1));
  choice.children.push_back(std::move(value));
  expect("else");
  choice.children.push_back(expression());
  return choice;
}

Node ExpressionParser::operations(int level) {
  Nesting nesting(*this);
  Node left = prefixed(level);
  for (int found = level_of(peek()); found >= level; found = level_of(peek())) {
    nesting.deepen();
    left = above(std::move(left), node(Kind::chain));
    while (level_of(peek()) == found) {
      if (found == comparison_level && left.children.size() > 1) {
        refuse(peek().offset, "comparisons do not chain. Write (a < b) & (b < c)");
      }
      Node link = node(Kind::link);
      link.text = take().text;
      // A power groups to the right, and its exponent may have a sign.
      left.children.push_back(
          above(operations(found == power_level ? sign_level : found + 1), std::move(link)));
    }
  }
  return left;
}

Node ExpressionParser::prefixed(int level) {
  const bool negation = sees("not") && level <= not_level;
  if (!negation && !sees("-") && !sees("+") && !sees("~")) return postfixed();
  Node unary = node(Kind::unary);
  unary.text = take().text;
  return above(operations(negation ? not_level : sign_level), std::move(unary));
}

Node ExpressionParser::postfixed() {
  Node value = atom();
  for (Nesting nesting(*this);; nesting.deepen()) {
    const std::size_t start = value.offset;
    if (accept("(")) {
      value = above(std::move(value), {.kind = Kind::call, .offset = start});
      items(value, &ExpressionParser::argument, ")");
    } else if (sees("[")) {
      value = above(std::move(value), node(Kind::subscript));
      take();
      if (sees("]")) expected("an index");
      items(value, &ExpressionParser::subscript_item, "]");
    } else if (accept(".")) {
      value = above(std::move(value), node(Kind::attribute));
      value.text = expect_name();
    } else {
      return value;
    }
  }
}

Node ExpressionParser::atom() {
  if (sees("[")) return list();
  if (sees("{")) return dict();
  Node value = node(Kind::literal);
  if (sees(Token::Kind::literal)) {
    value.value = take().value;
  } else if (sees(Token::Kind::name)) {
    value.kind = Kind::name;
    value.text = take().text;
  } else if (accept("(")) {
    value = sees(")") ? node(Kind::tuple) : expressions();
    expect(")");
  } else {
    expected("a value");
  }
  return value;
}

Node ExpressionParser::list() {
  Node list = node(Kind::list);
  take();
  if (accept("]")) return list;
  list.children.push_back(expression());
  if (accept("for")) {
    list.kind = Kind::comprehension;
    list.children.push_back(loop_target());
    expect("in");
    list.children.push_back(operations(1));
    if (accept("if")) list.children.push_back(operations(1));
    expect("]");
    return list;
  }
  if (!accept(",") && !sees("]")) expected("',' or ']'");
  items(list, &ExpressionParser::expression, "]");
  return list;
}

Node ExpressionParser::dict() {
  Node dict = node(Kind::dict);
  take();
  while (!accept("}")) {
    dict.children.push_back(expression());
    expect(":");
    dict.children.push_back(expression());
    if (!accept(",") && !sees("}")) expected("',' or '}'");
  }
  return dict;
}

void ExpressionParser::items(Node& parent, Node (ExpressionParser::*item)(), std::string_view closing) {
  while (!accept(closing)) {
    parent.children.push_back((this->*item)());
    if (!accept(",") && !sees(closing)) expected(fmt::format("',' or '{}'", closing));
  }
}

Node ExpressionParser::argument() {
  Node marked = node(Kind::spread);
  if (sees(Token::Kind::name) && sees("=", 1)) {
    marked.kind = Kind::keyword;
    marked.text = take().text;
  } else if (!sees("*")) {
    return expression();
  }
  take();
  return above(expression(), std::move(marked));
}

Node ExpressionParser::subscript_item() {
  Node slice = node(Kind::slice);
  if (accept("...")) return {.kind = Kind::ellipsis, .offset = slice.offset};
  Node start = sees(":") ? node(Kind::literal) : expression();
  if (!sees(":")) return start;
  slice.children.push_back(std::move(start));
  while (slice.children.size() < 3) {
    slice.children.push_back(accept(":") && sees_expression() ? expression() : node(Kind::literal));
  }
  return slice;
}

Node ExpressionParser::loop_target() {
  Node target = expressions();
  check_target(target);
  return target;
}

Node ExpressionParser::parameters(std::string name, std::string_view closing) {
  Node function = node(Kind::function);
  function.text = std::move(name);
  for (std::set<std::string> taken; !sees(closing);) {
    Node parameter = node(Kind::name);
    parameter.text = expect_name();
    if (!taken.insert(parameter.text).second) {
      refuse(parameter.offset, fmt::format("two parameters are named '{}'", parameter.text));
    }
    if (accept("=")) {
      parameter.kind = Kind::keyword;
      parameter.children.push_back(expression());
    }
    function.children.push_back(std::move(parameter));
    if (!accept(",") && !sees(closing)) expected(fmt::format("',' or '{}'", closing));
  }
  return function;
}

void ExpressionParser::check_target(const Node& node) const {
  if (node.kind == Kind::tuple || node.kind == Kind::list) {
    for (const Node& item : node.children) check_target(item);
  } else if (node.kind == Kind::subscript) {
    check_target(node.children[0]);
  } else if (node.kind == Kind::call) {
    refuse(node.offset, "a call cannot be assigned to. Define a function with def, or as f = lambda x: ..");
  } else if (node.kind != Kind::name && node.kind != Kind::attribute) {
    refuse(node.offset, "this cannot be assigned to. Use == to compare");
  }
}

}  // namespace jacana::driver
