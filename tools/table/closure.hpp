#pragma once

#include <functional>

#include "tools/table/argument.hpp"

namespace jacana::tools {

/// A function that a transform returns.
class Closure : public Object {
 public:
  /// The body is lent the wrapped function and keeps no copy, so that a garbage collector can count on
  /// `wrapped()` being the only reference.
  using Body = std::function<Value(const Callable& wrapped, const Arguments& arguments)>;

  Closure(Callable wrapped, Body body)
      : wrapped_(std::move(wrapped)),
        body_(std::move(body)),
        depth_(checked_nesting(wrapped_.value.depth() + 1)) {}

  /// None for a pullback and the like.
  const Value& wrapped() const { return wrapped_.value; }
  Value call(const Arguments& arguments) const override { return body_(wrapped_, arguments); }
  int depth() const override { return depth_; }

 private:
  Callable wrapped_;
  Body body_;
  int depth_;
};

inline Value closure(const Callable& wrapped, Closure::Body body) {
  return ObjectPtr(std::make_shared<const Closure>(wrapped, std::move(body)));
}

/// `argnums` as positions among `count` arguments. A negative one counts from the end.
std::vector<std::size_t> argument_positions(const std::vector<int>& argnums, std::size_t count,
                                            std::string_view what);

/// `jit` over nests, with a bounded cache of traces. The host's lock guards that cache.
Value cached_jit(const Callable& f, const std::vector<int>& static_argnums);

}  // namespace jacana::tools
