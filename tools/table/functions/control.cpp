#include "jacana/callbacks.hpp"
#include "jacana/derivatives.hpp"
#include "jacana/transforms.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/entry.hpp"
#include "tools/table/line_writer.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

Value cond_nests(const Tensor& predicate, const Callable& if_true, const Callable& if_false,
                 const Values& operands) {
  Tensors leaves;
  const Skeleton inputs = Skeleton::of_operands(tuple_of(operands), leaves);
  Skeleton outputs;
  const auto first = [&](const Tensors& values) {
    Tensors results;
    outputs = Skeleton(if_true(inputs.fill(values).open()->items), results, "cond: the result of if_true");
    return results;
  };
  const auto second = [&](const Tensors& values) {
    return outputs.match(if_false(inputs.fill(values).open()->items),
                         "cond: the result of if_false, to match that of if_true,");
  };
  const Tensors results = cond(predicate, first, second, leaves);
  return outputs.fill(results);
}

Value while_nests(const Callable& condition, const Callable& body, const Value& init) {
  Tensors start;
  const Skeleton state = Skeleton::of_state(init, start, "while_loop: init");
  const auto test = [&](const Tensors& values) {
    return read_as<Tensor>(condition(Values{state.fill(values)}), "while_loop", "the result of cond");
  };
  const auto step = [&](const Tensors& values) {
    return state.match(body(Values{state.fill(values)}), "while_loop: the result of body, to match init,");
  };
  return state.fill(while_loop(test, step, start));
}

Value call_checkpointed(const Callable& f, const Arguments& arguments) {
  Tensors leaves;
  const Skeleton inputs = Skeleton::of_operands(tuple_of(arguments.positional), leaves);
  Skeleton outputs;
  const auto flat = [&](const Tensors& values) {
    Tensors results;
    outputs = Skeleton(f({inputs.fill(values).open()->items, arguments.keywords}), results,
                       "checkpoint: the result of f");
    return results;
  };
  const Tensors results = checkpoint(flat)(leaves);
  return outputs.fill(results);
}

Value call_with_jvp(const Callable& f, const Callable& rule, const Arguments& arguments) {
  if (!arguments.keywords.empty()) throw TypeError("custom_jvp: pass the arguments by position.");
  Tensors leaves;
  const Skeleton inputs = Skeleton::of_operands(tuple_of(arguments.positional), leaves);
  // Shared, because the rule runs after this call has returned.
  const auto outputs = std::make_shared<Skeleton>();
  const auto flat = [&](const Tensors& values) {
    Tensors results;
    *outputs = Skeleton(f(inputs.fill(values).open()->items), results, "custom_jvp: the result of f");
    return results;
  };
  const auto flat_rule = [inputs, outputs, rule](const Tensors& primals, const Tensors& tangents) {
    const auto [y, dy] = split_pair(rule(Values{inputs.fill(primals), inputs.fill(tangents)}),
                                    "custom_jvp: the rule must return (y, dy)");
    return JvpResult{outputs->match(y, "custom_jvp: the y of the rule, to match the result of f,"),
                     outputs->match(dy, "custom_jvp: the dy of the rule, to match the result of f,",
                                    Skeleton::Missing::undefined)};
  };
  const Tensors results = custom_jvp(flat, flat_rule)(leaves);
  return outputs->fill(results);
}

Value custom_jvp_of(const Callable& f, const Callable& rule) {
  return closure(f, [rule](const Callable& wrapped, const Arguments& arguments) {
    return call_with_jvp(wrapped, rule, arguments);
  });
}

Value callback_on_nests(const Callable& f, const Value& like, const Values& arguments) {
  Tensors leaves;
  Tensors examples;
  const Skeleton inputs = Skeleton::of_operands(tuple_of(arguments), leaves);
  const Skeleton outputs(like, examples, "pure_callback: like");
  // By value, because it runs after this call has returned.
  const auto flat = [f, inputs, outputs](const Tensors& values) {
    return outputs.match(f(inputs.fill(values).open()->items),
                         "pure_callback: the result of f, to match like,");
  };
  return outputs.fill(pure_callback(flat, examples, leaves));
}

void print_tensors(const std::string& format, const Values& values) {
  Tensors tensors;
  for (const Value& value : values) tensors.push_back(read_as<Tensor>(value, "debug_print", "each value"));
  if (line_writer == nullptr)
    throw Error("debug_print: the C interface never prints. Return the values instead.");
  debug_print(format, tensors, line_writer);
}

}  // namespace

Entries control_functions() {
  return {
      {"cond(pred, if_true, if_false, *operands)", cond_nests,
       "Runs one of two functions on the operands. Both are traced."},
      {"while_loop(cond, body, init)", while_nests,
       "Replaces the state by body(state) while cond(state) holds."},
      {"checkpoint(f)", +[](const Callable& f) { return closure(f, call_checkpointed); },
       "f, computed again in the backward pass to save memory."},
      {"custom_jvp(f, rule)", custom_jvp_of, "f with the derivative rule(primals, tangents) -> (y, dy)."},
      {"pure_callback(f, like, *args)", callback_on_nests,
       "f(*args) on values that it can read, also under jit. Its result has the shapes and dtypes of like."},
      {"debug_print(format, /, *values)", print_tensors,
       "Prints a line, with a value for each {}, each time that the program gets here, also under jit."},
  };
}

}  // namespace jacana::tools
