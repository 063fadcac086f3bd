#include "runtime/collectives/exchange.hpp"

#include <fmt/core.h>

#include <cstring>
#include <numeric>

#include "jacana/creation.hpp"
#include "jacana/distribute.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/collectives/group.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::distribute {
namespace {

using namespace trace;

Shares times(Shares shares, std::int64_t factor) {
  for (std::int64_t& share : shares) share *= factor;
  return shares;
}

class Exchange : public Effect {
 public:
  enum class Pattern : std::uint8_t {
    all_to_all,
    /// Each rank sends its whole input to all.
    gather,
    /// The same, but only one rank has anything to send. The others' inputs are not read.
    broadcast,
  };
  struct Plan {
    Pattern pattern;
    std::string purpose;
    Shares received;
    Shares sent;  ///< For `all_to_all`.
    int root = 0;
  };

  static Tensor apply(Plan plan, const Tensor& x) {
    if (size() == 1) return x;
    const TensorType slice = member_type(x);
    const TensorType result{x.dtype(), prepended(total_of(plan.received), slice.shape)};
    return emit(std::make_shared<Exchange>(std::move(plan), slice.bytes()), {x}, {result})[0];
  }

  /// Rows and columns differ where ranks are coupled. Left to choose, all ranks take rows, as a tape does.
  Exchange(Plan plan, std::int64_t slice_bytes)
      : Effect({.runs_forward = false}), plan_(std::move(plan)), slice_bytes_(slice_bytes) {
    properties_.name = plan_.purpose;
  }
  Exchange(const Exchange&) = delete;

  void perform(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const auto* from = static_cast<const std::byte*>(inputs[0]);
    auto* to = static_cast<std::byte*>(outputs[0]);
    const Shares received = times(plan_.received, slice_bytes_);
    if (plan_.pattern == Pattern::all_to_all) {
      const Shares sent = times(plan_.sent, slice_bytes_);
      together(plan_.purpose, total_of(sent) - own_count(sent),
               [&](const Transport& transport) { transport.all_to_all(from, sent, to, received); });
      return;
    }
    const std::int64_t own = own_count(received);
    if (own > 0) std::memcpy(to + own_start(received), from, own);
    together(plan_.purpose, own * (size() - 1), [&](const Transport& transport) {
      if (plan_.pattern == Pattern::gather) return transport.all_gather(to, received);
      transport.broadcast(to, received[plan_.root], plan_.root);
    });
  }

  /// Each cotangent goes back to where its slice came from, and those of a slice that went to all add up.
  Tensors transpose(const Equation& at, const Mask& /*linear*/, const Tensors& dy) const override {
    const bool copies = plan_.pattern != Pattern::all_to_all;
    const std::int64_t own = own_count(plan_.received);
    const Tensor back =
        exchanged("the gradient of " + plan_.purpose, ops::or_zeros(dy[0], type_of(at.outputs[0])),
                  plan_.received, copies ? same_for_all(own) : plan_.sent);
    if (!copies) return {back};
    const Shape& shape = at.inputs[0].shape();
    const bool was_read = own == shape[0];
    const Tensor terms = ops::reshaped(back, prepended(was_read ? size() : 0, shape));
    return {ops::reshaped(ops::derivative_total(terms, {0}), shape)};
  }

  Batch batch(const Equation& /*at*/, const Batch& x, std::int64_t members) const override {
    Plan plan = plan_;
    plan.purpose += fmt::format(" for a batch of {}", members);
    return {{moveaxis(apply(std::move(plan), moveaxis(x[0].value, 0, 1)), 1, 0)}};
  }

 private:
  Plan plan_;
  std::int64_t slice_bytes_;
};

Tensor as_one_slice(const Tensor& x) { return ops::reshaped(asarray(x), prepended(1, x.shape())); }

}  // namespace

Shares even_shares(std::int64_t count) {
  Shares shares = same_for_all(count / size());
  for (std::int64_t i = 0; i < count % size(); ++i) ++shares[i];
  return shares;
}

Shares same_for_all(std::int64_t count) {
  Shares shares(size(), count);
  return shares;
}

std::int64_t total_of(const Shares& shares) { return std::reduce(shares.begin(), shares.end()); }
std::int64_t own_start(const Shares& shares) { return std::reduce(shares.begin(), shares.begin() + rank()); }
std::int64_t own_count(const Shares& shares) { return shares[rank()]; }

Shares counts_of_all(const std::string& purpose, std::int64_t count) {
  const Pause pause;
  return gathered(purpose, asarray({count}), same_for_all(1)).to_vector<std::int64_t>();
}

Tensor gathered(const std::string& purpose, const Tensor& x, const Shares& shares) {
  return Exchange::apply({Exchange::Pattern::gather, purpose, shares}, x);
}

Tensor exchanged(const std::string& purpose, const Tensor& x, const Shares& sent, const Shares& received) {
  return Exchange::apply({Exchange::Pattern::all_to_all, purpose, received, sent}, x);
}

Tensor stacked(const std::string& purpose, const Tensor& x) {
  return gathered(purpose_for(purpose, x), as_one_slice(x), same_for_all(1));
}

Tensor copied_from(int root, const std::string& purpose, const Tensor& x) {
  Shares shares = same_for_all(0);
  shares[root] = 1;
  const Exchange::Plan plan{Exchange::Pattern::broadcast, purpose_for(purpose, x), shares, {}, root};
  return ops::reshaped(Exchange::apply(plan, as_one_slice(x)), x.shape());
}

std::string purpose_for(std::string_view operation, const Tensor& x) {
  return fmt::format("{} of {}", operation, to_string(type_of(x)));
}

}  // namespace jacana::distribute
