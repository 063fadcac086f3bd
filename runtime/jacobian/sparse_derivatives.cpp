#include "jacana/derivatives.hpp"
#include "jacana/sparse.hpp"
#include "runtime/jacobian/jacobian_builder.hpp"
#include "runtime/jacobian/recorded_call.hpp"

namespace jacana {
namespace {

using namespace autodiff;
using namespace trace;

/// While it lives, it watches all that comes from the arguments or from Variables, in any dtype. A pattern
/// may rely on the zeros of the other tensors, which are the function's constants.
class Varying : public Recorder {
 public:
  explicit Varying(const Tensors& arguments) {
    insert(ids_, arguments);
    start();
  }
  ~Varying() override { stop(); }

  void observe(const Equation& equation, TraceId /*owner*/) override {
    if (holds_any(ids_, equation.inputs)) insert(ids_, equation.outputs);
  }
  void observe_read(const std::shared_ptr<detail::VariableState>& /*variable*/, const Tensor& read) override {
    insert(ids_, {read});
  }
  bool watches(const Tensor& x) const override { return ids_.contains(id_of(x)); }

 private:
  Ids ids_;
};

SparseFunction sparse_function(std::string_view operation, Function f, std::vector<int> argnums) {
  return SparseFunction(
      [operation, f = std::move(f), argnums = std::move(argnums)](const Tensors& arguments) {
        Varying varying(arguments);
        const RecordedCall call(operation, f, arguments, argnums);
        SparseResults blocks;
        for (const Tensor& target : call.targets(operation, false)) {
          check_differentiable(operation, "a result", target.dtype());
          for (const Origin& origin : call.origins())
            blocks.push_back(sparse_block(operation, call.equations(), origin, target));
        }
        return blocks;
      });
}

}  // namespace

SparseFunction sparse_jacobian(Function f, std::vector<int> argnums) {
  return sparse_function("sparse_jacobian", std::move(f), std::move(argnums));
}

SparseFunction sparse_hessian(Function f, std::vector<int> argnums) {
  const auto scalar = [f = std::move(f)](const Tensors& arguments) {
    const Tensors results = f(arguments);
    if (results.size() == 1 && results[0].ndim() == 0 && is_floating(results[0].dtype())) return results;
    throw TypeError(
        "sparse_hessian: the function must return one real scalar. Sum its results, or use hessian.");
  };
  return sparse_function("sparse_hessian", grad(scalar, {argnums}), argnums);
}

}  // namespace jacana
