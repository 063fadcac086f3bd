#include "tools/python/pickling.hpp"

#include "jacana/sparse.hpp"
#include "jacana/variable.hpp"
#include "tools/table/class.hpp"

namespace jacana::python {
namespace {

nb::object core(const char* name) { return nb::module_::import_("jacana._core").attr(name); }

/// Gives a Variable of its own, with the stored value whatever the autocast scope.
nb::tuple reduce_variable(nb::handle self) {
  const tools::Value value = from_python(self);
  const Variable* variable = tools::held_by<Variable>(value);
  if (variable == nullptr) throw TypeError("__reduce__: self must be a Variable.");
  nb::dict derivatives;
  for (const char* name : {"grad", "jac"}) derivatives[name] = self.attr(name);
  nb::list arguments(nb::make_tuple(to_python(variable->true_value()), nb::none(), variable->trainable(),
                                    variable->autocast()));
  if (const nb::object aggregation = self.attr("aggregation"); !aggregation.is_none())
    arguments.insert(1, aggregation);
  return nb::make_tuple(self.type(), nb::tuple(arguments), nb::make_tuple(nb::none(), derivatives));
}

nb::tuple reduce_sparse(nb::handle self) {
  return nb::make_tuple(core("_csr_matrix"), nb::make_tuple(self.attr("shape"), self.attr("indptr"),
                                                            self.attr("indices"), self.attr("data")));
}

nb::tuple reduce_stateful(nb::handle self) {
  const nb::object state = self.attr("state_dict")();
  const nb::tuple call = reduced_call(recipe_in(self));
  return nb::make_tuple(call[0], call[1], state);
}

Value sparse_from(const Shape& shape, const Tensor& indptr, const Tensor& indices, const Tensor& data) {
  return tools::make_instance<SparseMatrix>(csr_matrix(shape, indptr, indices, data));
}

Value record_from(const std::string& name, const tools::Values& fields, const tools::Values& items) {
  return tools::Container{tools::Container::Kind::record, items, fields, name};
}

}  // namespace

nb::object recipe_of(nb::handle callable, const nb::tuple& positional, const nb::dict& keywords) {
  return nb::make_tuple(callable, positional, keywords);
}

nb::tuple reduced_call(nb::handle recipe) {
  if (!recipe.is_valid()) {
    throw TypeError(
        "pickle: only what was made by calling a class or a transform can be made again. Pickle the function "
        "and the arguments that gave this.");
  }
  const nb::object partial = nb::module_::import_("functools").attr("partial");
  return nb::make_tuple(partial(recipe[0], **recipe[2]), recipe[1]);
}

void add_pickling(nb::handle type, const tools::Class& native) {
  const auto reduce_by = [&](nb::tuple (*reduce)(nb::handle)) {
    nb::cpp_function_def(reduce, nb::scope(type), nb::name("__reduce__"), nb::is_method());
  };
  if (native.name() == "Variable") reduce_by(reduce_variable);
  if (native.name() == "SparseMatrix") reduce_by(reduce_sparse);
  if (native.method("state_dict") != nullptr) {
    reduce_by(reduce_stateful);
    type.attr("__setstate__") = type.attr("load_state_dict");
  } else if (native.name() == "jd.QuadprogProjector") {
    reduce_by([](nb::handle self) { return reduced_call(recipe_in(self)); });
  }
}

void add_record_pickling(nb::handle type) {
  const auto reduce = [](nb::handle self) {
    return nb::make_tuple(core("_record"),
                          nb::make_tuple(self.type().attr("__name__"), self.attr("_fields"), nb::list(self)));
  };
  nb::cpp_function_def(reduce, nb::scope(type), nb::name("__reduce__"), nb::is_method());
}

void add_unpicklers(nb::module_& module) {
  for (const tools::Entry& entry :
       {tools::Entry("_csr_matrix(shape, indptr, indices, data)", sparse_from, "Unpickles a SparseMatrix."),
        tools::Entry("_record(name, fields, items)", record_from, "Unpickles a named tuple of results.")}) {
    const auto [name, function] = tools::named_function(entry);
    module.attr(name.c_str()) = to_python(function);
    module.attr(name.c_str()).attr("__module__") = "jacana._core";
  }
}

}  // namespace jacana::python
