#include "runtime/ops/slice_length.hpp"

#include <algorithm>
#include <map>

#include "jacana/elementwise.hpp"
#include "runtime/core/program.hpp"

namespace jacana::ops {
namespace {

using namespace trace;

/// The primitive that an operation applies to integers. A thread has one for each elementwise operation.
const Primitive* integer_primitive(Tensor (*operation)(const Tensor&)) {
  const Pause pause;
  Trace trace("index");
  return trace.finish({operation(trace.add_input({int64, {}}))}).equations.back().primitive.get();
}

/// A sum of multiples of scalars. Like the tensors, it wraps round.
class IntegerSum {
 public:
  void add(const Tensor& x, std::uint64_t factor) {
    if (!x.is_traced()) {
      constant_ += factor * number_in(x);
      return;
    }
    Term& term = terms_[id_of(x)];
    term = {x, term.factor + factor};
  }

  /// Replaces the latest term by its operands until all have cancelled.
  std::optional<std::int64_t> constant() {
    while (!terms_.empty()) {
      const Term last = terms_.extract(std::prev(terms_.end())).mapped();
      if (last.factor != 0 && !expand(last) && !merge(last)) return std::nullopt;
    }
    return static_cast<std::int64_t>(constant_);
  }

 private:
  struct Term {
    Tensor x;
    std::uint64_t factor = 0;
  };

  static std::uint64_t number_in(const Tensor& x) {
    const Pause pause;
    return static_cast<std::uint64_t>(x.item<std::int64_t>());
  }

  bool expand(const Term& term) {
    const Equation* equation = Trace::producer_of(term.x);
    if (equation == nullptr) return false;
    const Tensors& x = equation->inputs;
    const Primitive* primitive = equation->primitive.get();
    if (primitive == sum_ || primitive == difference_) {
      add(x[0], term.factor);
      add(x[1], primitive == sum_ ? term.factor : -term.factor);
    } else if (primitive == negation_) {
      add(x[0], -term.factor);
    } else if (primitive == product_ && x[0].is_traced() != x[1].is_traced()) {
      const int known = x[0].is_traced() ? 1 : 0;
      add(x[1 - known], term.factor * number_in(x[known]));
    } else if (equation->properties().role == Role::cast && is_integer(x[0].dtype()) &&
               (x[0].is_weak() || itemsize(x[0].dtype()) < itemsize(term.x.dtype()))) {
      add(x[0], term.factor);
    } else {
      return false;
    }
    return true;
  }

  /// Into an earlier term that is the same expression, as in `x[i // 2 : i // 2 + 3]`.
  bool merge(const Term& term) {
    for (auto& [id, other] : terms_) {
      int budget = 256;
      if (!same_expression(term.x, other.x, budget)) continue;
      other.factor += term.factor;
      return true;
    }
    return false;
  }

  static bool same_expression(const Tensor& a, const Tensor& b, int& budget) {
    if (id_of(a) == id_of(b)) return true;
    if (--budget < 0 || type_of(a) != type_of(b)) return false;
    if (!a.is_traced() && !b.is_traced())
      return a.ndim() == 0 && is_integer(a.dtype()) && number_in(a) == number_in(b);
    const Equation* left = Trace::producer_of(a);
    const Equation* right = Trace::producer_of(b);
    if (left == nullptr || right == nullptr || left->primitive != right->primitive ||
        left->outputs.size() != 1 || left->properties().has_effect)
      return false;
    const auto same = [&](const Tensor& u, const Tensor& v) { return same_expression(u, v, budget); };
    return std::ranges::equal(left->inputs, right->inputs, same);
  }

  const Primitive* sum_ = integer_primitive([](const Tensor& x) { return x + x; });
  const Primitive* difference_ = integer_primitive([](const Tensor& x) { return subtract(x, x); });
  const Primitive* product_ = integer_primitive([](const Tensor& x) { return x * x; });
  const Primitive* negation_ = integer_primitive([](const Tensor& x) { return -x; });
  std::map<TensorId, Term> terms_;
  std::uint64_t constant_ = 0;
};

}  // namespace

std::optional<std::int64_t> constant_difference(const Tensor& start, const Tensor& stop) {
  IntegerSum sum;
  sum.add(stop, 1);
  sum.add(start, -std::uint64_t{1});
  return sum.constant();
}

}  // namespace jacana::ops
