#include "jacana/activations.hpp"
#include "tools/table/entry.hpp"

namespace jacana::tools {

Entries activation_functions() {
  return {
      {"nn.relu(x, /)", nn::relu, "maximum(x, 0). The slope at 0 is 0."},
      {"nn.gelu(x, /)", nn::gelu, "x * ndtr(x): the exact form, not the one with tanh."},
      {"nn.silu(x, /)", nn::silu, "x * expit(x)."},
      {"nn.softplus(x, /)", nn::softplus, "log(1 + exp(x)), without overflow."},
  };
}

}  // namespace jacana::tools
