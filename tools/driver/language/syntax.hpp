#pragma once

#include "tools/driver/text/source.hpp"
#include "tools/table/value.hpp"

namespace jacana::driver {

/// A node of the syntax tree. Beside each kind are its children.
struct Node {
  enum class Kind : std::uint8_t {
    literal,
    name,
    tuple,          ///< Items.
    list,           ///< Items.
    dict,           ///< Keys and values in turn.
    comprehension,  ///< Item, target, sequence, and perhaps a condition.
    unary,          ///< Operand.
    chain,          ///< First operand, then links. Flat, so that a long sum is not a deep tree.
    link,           ///< The operand to the right of the operator `text`.
    choice,         ///< Condition, value if true, value if false.
    call,           ///< Function, then arguments.
    keyword,        ///< The value of the argument, or the default of the parameter, named `text`.
    spread,         ///< The sequence after a star.
    subscript,      ///< Object, then what is between the brackets.
    slice,          ///< Start, stop, step.
    ellipsis,
    attribute,  ///< Object.
    function,   ///< Parameters, each a name or a keyword, then the body.

    block,       ///< Statements.
    assignment,  ///< Target, value. `text` is the operator before "=", if any.
    branches,    ///< Conditions and blocks in turn.
    for_loop,    ///< Target, sequence, block.
    while_loop,  ///< Condition, block.
    with,        ///< Object, block, and perhaps a target.
    return_,     ///< Value.
    break_,
    continue_,
    command,  ///< What follows the colon and `text`, if anything.
  };

  Kind kind = Kind::literal;
  std::size_t offset = 0;
  std::string text;
  tools::Value value;
  std::vector<Node> children;
};

/// A tree, with the text that its offsets refer to.
struct Program {
  SourcePtr source;
  Node root;
};
using ProgramPtr = std::shared_ptr<const Program>;

/// The root is a block. Throws `ScriptError`.
ProgramPtr parse_script(const SourcePtr& source);
/// The root is a tuple of the two sides of "left ~ right".
ProgramPtr parse_model(const SourcePtr& source);
/// The root is a tuple of keywords, from "a=1, b=2".
ProgramPtr parse_settings(const SourcePtr& source);
/// The same from "a=0:1, b=:2", where each keyword has two values and one that is left out is None.
ProgramPtr parse_ranges(const SourcePtr& source);
/// The root is one expression of a model.
ProgramPtr parse_expression(const SourcePtr& source);

}  // namespace jacana::driver
