#pragma once

#include "jit/graph/graph.hpp"

namespace jacana::ir {

/// A routine that does more than give results. Each one in a graph runs, whether or not an output needs it,
/// and they run in the order of their nodes. Having no key, no two are merged.
class Effect : public Routine {
 public:
  bool cacheable() const final { return false; }
};

/// Whether it calls an `Effect`, itself or in a body.
bool has_effect(const Procedure& procedure);
bool has_effect(const Node& node);

/// Whether it is a `While`, or has one in a body.
bool may_not_end(const Procedure& procedure);
bool may_not_end(const Node& node);

}  // namespace jacana::ir
