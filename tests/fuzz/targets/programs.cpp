#include "tests/fuzz/targets/programs.hpp"

#include <algorithm>

#include "jacana/inspect.hpp"
#include "jacana/variable.hpp"
#include "tools/driver/language/names.hpp"
#include "tools/table/table.hpp"

namespace jacana::fuzz {
namespace {

void add_builtins(const tools::Value& value, std::vector<const tools::Builtin*>& builtins) {
  if (const auto* builtin = dynamic_cast<const tools::Builtin*>(value.object())) builtins.push_back(builtin);
  if (const tools::ContainerPtr members = value.open()) {
    for (const tools::Value& member : members->items) add_builtins(member, builtins);
  }
}

const std::vector<const tools::Builtin*>& all_builtins() {
  static const auto all = [] {
    std::vector<const tools::Builtin*> builtins;
    for (const auto& named : driver::builtin_names()) add_builtins(named.second, builtins);
    return builtins;
  }();
  return all;
}

/// Values that suit the parameters of these names.
struct Pool {
  Pool(std::string_view names, std::string_view texts)
      : parameters(split(names, " ")), values(split(texts, "|")) {}

  Strings parameters;
  Strings values;
};

/// The first is for all other names.
const std::vector<Pool>& pools() {
  static const std::vector<Pool> all = {
      {"",
       "2.0|-3|1j|True|nan|[1.0, 2.0]|[2, 0, -1]|arange(3)|arange(3.0)|eye(3)|ones((2, 3))|ones((1, 2, 3, "
       "3))|"
       "zeros(0)|zeros((2, 0))|zeros((0, 2**50))|ones(3, float16)|eye(2) * 1j|eye(2) > 0|ones(2, uint8)|"
       "full((2, 2), inf)|[2**62, 2**62]|Variable(ones(3))|sparse_jacobian(sin)(ones(3))|{'k': ones(3)}"},
      {"axis axes n k num offset start stop step shift source destination argnums in_axes out_axes "
       "static_argnums "
       "length chunk_size n_rows n_cols repeats stride padding dilation groups kernel_size seed data low "
       "high root "
       "n_tasks n_byzantine n_selected trim_number max_iters n_iter max_iterations optim_niter "
       "n_warmup_steps "
       "update_weights_every growth_interval max_bytes",
       "0|0|1|1|2|3|-1|-2|65|2**31|2**32|2**62|9223372036854775807|-9223372036854775807 - 1|(0, 1)|None"},
      {"shape s axes repetitions pad_width",
       "()|3|(2, 3)|(1, 0)|(-1,)|(3, -1)|(0, 2**62)|(2**32, 2**32)|((1, 2), (0, "
       "1))|9223372036854775807|range(65)"},
      {"lr eps c alpha beta mu theta lambda_ gamma rho momentum temperature rtol d ord correction f_scale "
       "initial",
       "0|0.5|1|2|-1.0|1e308|1e-320|inf|-inf|nan"},
      {"f cond body residuals if_true if_false rule forward backward",
       "sin|sum|lambda x: x * x|lambda x: x[0] < 1|lambda x, y: (x + y, x)|lambda x: {'y': x}|lambda x: None|"
       "lambda: 1.0|grad(sum)|jit(cumulative_sum)"},
      {"dtype type to from_", "bool|int8|int64|uint64|float16|bfloat16|float32|float64|complex64"},
      {"keepdims has_aux descending reverse upper endpoint persistent sparse compress points logx logy",
       "True|False"},
      {"arrays primals tangents args bounds", "[ones(3), ones(3)]|(eye(2),)|(0, 1)|[]"},
      {"params state sources inputs", "[Variable(ones(2))]|{'w': Variable(1.0)}|{}"},
      {"weighting gramian_weighting aggregator", "jd.MeanWeighting()|jd.UPGrad()|lambda m: m[0]"},
      {"key", "random.key(1)"},
      {"path file", "'a.csv'|'a.npy'|'a.npz'|'a.safetensors'|'a.svg'"},
      {"mode norm subscripts show side loss reduction vectorize device kind topic title op",
       "''|'auto'|'forward'|'reverse'|'edge'|'wrap'|'reflect'|'complete'|'ortho'|'ij,jk'|'ii->i'|'...i->...'|"
       "'asm'|"
       "'graph'|'dot'|'cuda'|'right'|'huber'|'sum'|'cpu'|'integral'"},
  };
  return all;
}

std::string random_argument(Mutator& mutator, const std::string& name, const Strings& operands) {
  if (mutator.one_in(16)) return mutator.pick(mutator.pick(pools()).values);
  for (const Pool& pool : pools()) {
    if (std::ranges::count(pool.parameters, name) > 0 && !mutator.one_in(16))
      return mutator.pick(pool.values);
  }
  return mutator.pick(mutator.one_in(4) ? operands : pools()[0].values);
}

std::string random_arguments(Mutator& mutator, const tools::Builtin& builtin, const Strings& operands) {
  std::string_view list = builtin.signature().substr(builtin.name().size() + 1);
  list.remove_suffix(1);
  std::string text;
  for (const std::string& parameter : split(list, ", ")) {
    const std::string name = parameter.substr(0, parameter.find('='));
    if (name.empty() || name == "self" || name == "/" || name == "*") continue;
    const bool precedes_slash = list.substr(list.find(parameter)).find('/') != std::string_view::npos;
    const bool by_keyword = name != parameter && !precedes_slash;
    if (by_keyword && mutator.one_in(2)) continue;
    text += (text.empty() ? "" : ", ") + (by_keyword ? name + "=" : "");
    text += random_argument(mutator, name, operands);
  }
  return "(" + text + ")";
}

}  // namespace

Strings language_words() {
  Strings words = split(
      "and |as |break|continue|def |elif |else|for |if | in |lambda |not |or |pass|return |while |with |None|"
      "True|...|**|//|==|<=|<<|+=|@|~|^|()|[]|{}|[0]|[::-1]|[None]|:|,|;|.|'|`|#|\n|\n  |\\\n|:time |:graph "
      "|1j|"
      "1e3|\u2212|\u00D7|\u03b1|__enter__()|__exit__()|config.threads|config.isa|config.check_nans",
      "|");
  for (const tools::Builtin* builtin : all_builtins()) words.emplace_back(builtin->name());
  for (const tools::Property& property : tools::tensor_properties()) words.emplace_back(property.name);
  for (const Pool& pool : pools()) words.insert(words.end(), pool.values.begin(), pool.values.end());
  return words;
}

std::string random_call(Mutator& mutator, const Strings& operands) {
  const tools::Builtin& builtin = *mutator.pick(all_builtins());
  const std::string call = std::string(builtin.name()) + random_arguments(mutator, builtin, operands);
  const auto* type = dynamic_cast<const tools::Class*>(&builtin);
  if (type && !type->methods().empty() && (!type->method("__call__") || mutator.one_in(3))) {
    const auto& [name, method] = mutator.pick(type->methods());
    return call + "." + name +
           random_arguments(mutator, dynamic_cast<const tools::Builtin&>(*method.object()), operands);
  }
  const bool gives_function = type || builtin.signature().substr(builtin.name().size()).starts_with("(f,");
  return gives_function ? call + "(" + random_argument(mutator, "x", operands) + ")" : call;
}

bool runs_cleanly(const std::string& text, const std::function<void()>& program) {
  const int threads = config::threads();
  const std::int64_t memory_limit = config::memory_limit();
  const std::string isa(config::isa());
  // A program that opens or closes a scope by hand is right to leave it so. This puts the outer one back.
  std::optional<Autocast> outer;
  if (text.find("__enter__") != std::string::npos || text.find("__exit__") != std::string::npos)
    outer.emplace(std::nullopt);
  bool ran = false;
  // The driver reports these two as well.
  succeeds<driver::Exit>([&] { succeeds<std::bad_alloc>([&] { ran = succeeds<Error>(program); }); });
  outer.reset();
  config::set_threads(threads);
  config::set_memory_limit(memory_limit);
  config::set_isa(isa);
  config::set_check_nans(false);
  require(!Autocast::current(), "a program leaves no scope open");
  return ran;
}

}  // namespace jacana::fuzz
