#pragma once

#include <functional>
#include <utility>

#include "jacana/tensor.hpp"

namespace jacana {

/// What a `Function` returns: a list of tensors, which stands for its tensor if it has only one.
class Results : public Tensors {
 public:
  Results(Tensors tensors) : Tensors(std::move(tensors)) {}
  Results(Tensor tensor) : Tensors{std::move(tensor)} {}

  operator Tensor() const;
};

namespace detail {

template <std::size_t>
using TensorArgument = const Tensor&;

template <class F, std::size_t... positions>
constexpr bool takes_tensors(std::index_sequence<positions...> /*count*/) {
  return std::is_invocable_v<F&, TensorArgument<positions>...>;
}

inline constexpr std::size_t most_named_arguments = 12;

template <class F, std::size_t count = 1>
constexpr std::size_t tensor_arity() {
  if constexpr (count > most_named_arguments) {
    return 0;
  } else if constexpr (takes_tensors<F>(std::make_index_sequence<count>())) {
    return count;
  } else {
    return tensor_arity<F, count + 1>();
  }
}

void check_argument_count(std::size_t wanted, std::size_t given);

}  // namespace detail

/// A function of tensors, as the transforms take and return it.
class Function {
 public:
  /// `f` takes tensors one by one, or one `const Tensors&`. It returns a `Tensor` or `Tensors`.
  template <class F>
    requires(!std::is_same_v<F, Function> &&
             (detail::tensor_arity<F>() > 0 || std::is_invocable_v<F&, Tensors>))
  Function(F f) {
    constexpr std::size_t arity = detail::tensor_arity<F>();
    if constexpr (arity == 0) {
      call_ = std::move(f);
    } else {
      call_ = [f = std::move(f)](const Tensors& arguments) mutable {
        detail::check_argument_count(arity, arguments.size());
        return spread(f, arguments, std::make_index_sequence<arity>());
      };
    }
  }

  Results operator()(const Tensors& arguments) const { return call_(arguments); }

  template <std::convertible_to<Tensor>... Arguments>
  Results operator()(const Arguments&... arguments) const {
    return call_(Tensors{static_cast<Tensor>(arguments)...});
  }

 private:
  template <class F, std::size_t... positions>
  static Results spread(F& f, const Tensors& arguments, std::index_sequence<positions...> /*count*/) {
    return f(arguments[positions]...);
  }

  std::function<Results(const Tensors&)> call_;
};

}  // namespace jacana
