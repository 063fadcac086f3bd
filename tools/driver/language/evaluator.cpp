#include "tools/driver/language/evaluator.hpp"

#include <fmt/core.h>

#include "jacana/interrupt.hpp"
#include "tools/driver/language/commands.hpp"
#include "tools/driver/language/globals_guard.hpp"
#include "tools/driver/language/operators.hpp"
#include "tools/driver/language/script_function.hpp"
#include "tools/driver/text/display.hpp"
#include "tools/table/class.hpp"
#include "tools/table/subscript.hpp"

namespace jacana::driver {
namespace {

using Kind = Node::Kind;

/// Counts the nodes under way, through all calls, which keeps recursion off the stack's end.
class Depth {
 public:
  Depth() {
    constexpr int deepest = 2000;
    if (count == deepest)
      throw ValueError("calls are nested too deeply. End the recursion sooner, or use a loop.");
    ++count;
  }
  Depth(const Depth&) = delete;
  Depth& operator=(const Depth&) = delete;
  ~Depth() { --count; }

 private:
  static inline thread_local int count = 0;
};

bool is_expression(const Node& node) { return node.kind < Kind::block; }

}  // namespace

template <class Body>
auto Evaluator::at(const Node& node, const Body& body) {
  try {
    const Depth depth;
    if (withdraw_interrupt()) throw Interrupted();
    return body();
  } catch (const ScriptError&) {
    throw;
  } catch (const Error& error) {
    throw ScriptError(*program_->source, node.offset, error.what());
  } catch (const std::bad_alloc&) {
    throw ScriptError(*program_->source, node.offset, "there is not enough memory.");
  }
}

Value Evaluator::evaluate(const Node& expression) {
  return at(expression, [&] { return compute(expression); });
}

Value Evaluator::compute(const Node& node) {
  const std::vector<Node>& parts = node.children;
  switch (node.kind) {
    case Kind::name: return look_up(node.text);
    case Kind::tuple: return tuple_of(evaluate_all(parts));
    case Kind::list: return list_of(evaluate_all(parts));
    case Kind::dict: return dict(node);
    case Kind::comprehension: return comprehension(node);
    case Kind::unary: return apply_unary(node.text, evaluate(parts[0]));
    case Kind::chain: return chain(node);
    case Kind::choice: return evaluate(parts[holds(parts[0]) ? 1 : 2]);
    case Kind::call: return call(node);
    case Kind::subscript: {
      const Value object = evaluate(parts[0]);
      return get_item(object, keys(node));
    }
    case Kind::attribute: return get_attribute(evaluate(parts[0]), node.text);
    case Kind::function: return make_function(program_, node, globals_, locals_);
    default: return node.value;
  }
}

tools::Values Evaluator::evaluate_all(const std::vector<Node>& nodes) {
  tools::Values values;
  values.reserve(nodes.size());
  for (const Node& node : nodes) values.push_back(evaluate(node));
  return values;
}

Value Evaluator::look_up(const std::string& name) const {
  const std::array<const Names*, 3> scopes = {locals_ ? locals_ : &globals_, &globals_, &builtin_names()};
  for (const Names* scope : scopes) {
    if (scope == &globals_) note_global_read(globals_, name);
    if (const auto found = scope->find(name); found != scope->end()) return found->second;
  }
  if (name == "jc" || name == "np")
    throw ValueError(fmt::format("functions need no '{}.' here. Leave it out.", name));
  std::vector<std::string> known;
  for (const Names* scope : scopes) {
    for (const auto& entry : *scope) known.push_back(entry.first);
  }
  throw ValueError(fmt::format("'{}' is not defined.{}", name, suggestion(name, known)));
}

Value Evaluator::chain(const Node& node) {
  Value result = evaluate(node.children[0]);
  for (const Node& link : std::span(node.children).subspan(1)) {
    result = at(link, [&] {
      if (link.text != "and" && link.text != "or")
        return apply_binary(link.text, result, evaluate(link.children[0]));
      return is_true(result) == (link.text == "or") ? result : evaluate(link.children[0]);
    });
  }
  return result;
}

Value Evaluator::dict(const Node& node) {
  tools::Container dict{.kind = tools::Container::Kind::dict};
  for (std::size_t i = 0; i < node.children.size(); i += 2) {
    dict.keys.push_back(as_key(evaluate(node.children[i])));
    dict.items.push_back(evaluate(node.children[i + 1]));
  }
  // Only a finished dict is quick to search.
  Value value = std::move(dict);
  const tools::ContainerPtr whole = value.open();
  for (std::size_t i = 0; i < whole->keys.size(); ++i) {
    const Value* first = whole->find(whole->keys[i]);
    if (first && first != &whole->items[i])
      throw ValueError(fmt::format("the key {} is given twice.", represent(whole->keys[i])));
  }
  return value;
}

Value Evaluator::comprehension(const Node& node) {
  const std::vector<Node>& parts = node.children;
  Names scope = locals_ ? mentioned_in(node, *locals_) : Names();
  Evaluator inner(program_, globals_, &scope);
  tools::Values items;
  for (const Value& item : Sequence(evaluate(parts[2])).items()) {
    inner.assign(parts[1], item);
    if (parts.size() < 4 || inner.holds(parts[3])) items.push_back(inner.evaluate(parts[0]));
  }
  return list_of(std::move(items));
}

Value Evaluator::call(const Node& node) {
  const Value function = evaluate(node.children[0]);
  if (!function.object() || !function.object()->is_callable()) {
    throw TypeError(fmt::format("this {} is not a function. Write * for a product, or [] to index.",
                                function.type_name()));
  }
  tools::Arguments arguments;
  for (const Node& argument : std::span(node.children).subspan(1)) {
    if (argument.kind == Kind::keyword) {
      arguments.keywords.push_back({argument.text, evaluate(argument.children[0])});
    } else if (argument.kind == Kind::spread) {
      const tools::Values items = Sequence(evaluate(argument.children[0])).items();
      arguments.positional.insert(arguments.positional.end(), items.begin(), items.end());
    } else {
      arguments.positional.push_back(evaluate(argument));
    }
  }
  return function.object()->call(arguments);
}

Keys Evaluator::keys(const Node& subscript) {
  Keys keys;
  for (const Node& key : std::span(subscript.children).subspan(1)) {
    if (key.kind == Kind::slice) {
      const tools::Values parts = evaluate_all(key.children);
      keys.push_back(tools::slice_of<Key>(parts[0], parts[1], parts[2]));
    } else if (key.kind == Kind::ellipsis) {
      keys.emplace_back(Ellipsis{});
    } else {
      keys.emplace_back(evaluate(key));
    }
  }
  return keys;
}

bool Evaluator::holds(const Node& condition) {
  return at(condition, [&] { return is_true(compute(condition)); });
}

void Evaluator::run() {
  for (const Node& statement : program_->root.children) {
    at(statement, [&] {
      if (!is_expression(statement)) {
        perform(statement);
      } else if (const Value value = compute(statement); !value.is_none()) {
        print_line(summary(value));
      }
    });
  }
}

Value Evaluator::result_of(const Node& body, std::set<std::string_view> borrowed) {
  borrowed_ = std::move(borrowed);
  execute(body);
  return std::move(returned_);
}

Evaluator::Flow Evaluator::execute(const Node& statement) {
  return at(statement, [&] { return perform(statement); });
}

Evaluator::Flow Evaluator::perform(const Node& statement) {
  const std::vector<Node>& parts = statement.children;
  switch (statement.kind) {
    case Kind::block:
      for (const Node& part : parts) {
        if (const Flow flow = execute(part); flow != Flow::next) return flow;
      }
      break;
    case Kind::branches:
      for (std::size_t i = 0; i < parts.size(); i += 2) {
        if (holds(parts[i])) return execute(parts[i + 1]);
      }
      break;
    case Kind::assignment: assignment(statement); break;
    case Kind::for_loop:
    case Kind::while_loop: return loop(statement);
    case Kind::with: return with(statement);
    case Kind::return_: returned_ = evaluate(parts[0]); return Flow::return_;
    case Kind::break_: return Flow::break_;
    case Kind::continue_: return Flow::continue_;
    case Kind::command: command(statement); break;
    default: compute(statement);
  }
  return Flow::next;
}

Evaluator::Flow Evaluator::loop(const Node& statement) {
  const std::vector<Node>& parts = statement.children;
  std::optional<Sequence> items;
  if (statement.kind == Kind::for_loop) items.emplace(evaluate(parts[1]));
  for (std::int64_t i = 0; items ? i < items->size() : holds(parts[0]); ++i) {
    if (items) assign(parts[0], (*items)[i]);
    const Flow flow = execute(parts.back());
    if (flow == Flow::return_) return flow;
    if (flow == Flow::break_) break;
  }
  return Flow::next;
}

Evaluator::Flow Evaluator::with(const Node& statement) {
  const std::vector<Node>& parts = statement.children;
  const Value scope = evaluate(parts[0]);
  const tools::Class* type = scope.instance() ? &scope.instance()->type() : nullptr;
  if (!type || !type->method("__enter__")) {
    throw TypeError(
        fmt::format("with: this {} is no scope. Use it on a Tape() or an autocast().", scope.type_name()));
  }
  const Value entered = call_method(*type->method("__enter__"), scope);
  const auto leave = [&] { call_method(*type->method("__exit__"), scope); };
  Flow flow = Flow::next;
  try {
    if (parts.size() > 2) assign(parts[2], entered);
    flow = execute(parts[1]);
  } catch (const std::exception&) {
    leave();
    throw;
  }
  leave();
  return flow;
}

void Evaluator::command(const Node& statement) {
  print_line(colon_command(statement.text)->run(statement.text, [&] {
    const Node& operand = statement.children[0];
    if (is_expression(operand)) return evaluate(operand);
    execute(operand);
    return evaluate(operand.children[0]);
  }));
}

void Evaluator::assignment(const Node& statement) {
  const Node& target = statement.children[0];
  if (statement.text.empty()) return assign(target, evaluate(statement.children[1]));
  const Value old = evaluate(target);
  if (old.instance() && old.instance()->type().is_operand()) tools::refuse_in_place_operator();
  assign(target, apply_binary(statement.text, old, evaluate(statement.children[1])));
}

void Evaluator::assign(const Node& target, const Value& value) {
  const std::vector<Node>& parts = target.children;
  Names& scope = locals_ ? *locals_ : globals_;
  if (target.kind == Kind::name) {
    if (!locals_) note_global_write(target.text);
    scope[target.text] = value;
    borrowed_.erase(target.text);
  } else if (target.kind == Kind::attribute) {
    set_attribute(evaluate(parts[0]), target.text, value);
  } else if (target.kind == Kind::subscript) {
    // Changed where it is, so that filling a list or a dict does not copy it for each item.
    std::vector<const Node*> subscripts;
    const Node* base = &target;
    for (; base->kind == Kind::subscript; base = base->children.data()) subscripts.push_back(base);
    std::vector<Keys> path;
    for (; !subscripts.empty(); subscripts.pop_back()) path.push_back(keys(*subscripts.back()));
    const auto named = base->kind == Kind::name ? scope.find(base->text) : scope.end();
    if (base->kind == Kind::name && locals_ && (named == scope.end() || borrowed_.contains(base->text))) {
      look_up(base->text);
      throw ValueError(
          fmt::format("'{0}' belongs outside this function, which cannot change it. Return the new value, or "
                      "write {0} = {0} first to work on a copy.",
                      base->text));
    }
    if (named != scope.end() && !locals_) note_global_write(base->text);
    if (named != scope.end()) return set_inner_item(named->second, path, value);
    Value object = evaluate(*base);
    set_inner_item(object, path, value);
    assign(*base, object);
  } else {
    const Sequence items(value);
    if (items.size() != std::ssize(parts)) {
      throw ValueError(fmt::format("{} values cannot be assigned to {} names.", items.size(), parts.size()));
    }
    for (std::int64_t i = 0; i < items.size(); ++i) assign(parts[i], items[i]);
  }
}

}  // namespace jacana::driver
