#include "jacana/export.hpp"

#include "tools/table/entry.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

void export_nests(const Callable& f, const Value& examples, const Value& path, const ExportOptions& options) {
  const Argument argument{&examples, "export", "examples"};
  const ContainerPtr given = examples.open();
  if (!given || given->is_dict()) argument.reject("a tuple with an example of each argument, such as (x,)");
  Tensors leaves;
  const Skeleton inputs = Skeleton::of_operands(tuple_of(given->items), leaves);
  const auto flat = [&](const Tensors& tensors) {
    Tensors results;
    const Skeleton outputs(f(inputs.fill(tensors).open()->items), results, "export: the result of f");
    return results;
  };
  export_c(flat, leaves, path_in({&path, "export", "path"}), options);
}

}  // namespace

Entries export_functions() {
  return {{"export(f, examples, path, *, names=None)", export_nests,
           "Writes f, for arguments like the examples, as a C99 function in path and a header beside it."}};
}

}  // namespace jacana::tools
