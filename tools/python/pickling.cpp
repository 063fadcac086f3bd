#include "tools/python/pickling.hpp"

#include "jacana/jd/scalarizers.hpp"
#include "jacana/sparse.hpp"
#include "jacana/variable.hpp"
#include "tools/table/class.hpp"

namespace jacana::python {
namespace {

nb::object core(const char* name) { return nb::module_::import_("jacana._core").attr(name); }

/// A Variable may have several Python objects, but `pickle` and `deepcopy` know what they have met by its
/// `id`. This gives one object for all, for as long as their memo keeps it alive.
nb::object representative(nb::handle self, const Variable& variable) {
  const auto address = reinterpret_cast<std::uintptr_t>(variable.identity());
  return nb::module_::import_("jacana._copying").attr("pickled_variables").attr("setdefault")(address, self);
}

/// Gives a Variable of its own, with the stored value whatever the autocast scope.
nb::tuple reduce_variable(nb::handle self) {
  const tools::Value value = from_python(self);
  const Variable* variable = tools::held_by<Variable>(value);
  if (variable == nullptr) throw TypeError("__reduce__: self must be a Variable.");
  if (const nb::object first = representative(self, *variable); !first.is(self)) {
    return nb::make_tuple(nb::module_::import_("operator").attr("getitem"),
                          nb::make_tuple(nb::make_tuple(first), 0));
  }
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

/// Its one Variable is all its state, and must stay the one that an optimizer trains.
nb::tuple reduce_trained(nb::handle self) {
  const nb::object maker = core(nb::str("_{}").format(self.type().attr("__name__")).c_str());
  return nb::make_tuple(maker, nb::tuple(self.attr("parameters")()));
}

template <class Scalarizer>
Value trained_from(const tools::Self<Variable>& variable) {
  return tools::make_instance<Scalarizer>(Scalarizer::sharing(*variable.held));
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
  // Where what `__reduce__` names is a Variable, a shallow copy would share it.
  const auto copy_deeply = [&] {
    const auto copy = [](nb::handle self) { return nb::module_::import_("copy").attr("deepcopy")(self); };
    nb::cpp_function_def(copy, nb::scope(type), nb::name("__copy__"), nb::is_method());
  };
  const bool is_trained = native.name() == "jd.scalarize.UW" || native.name() == "jd.scalarize.IMTLL";
  if (native.name() == "Variable" || is_trained) copy_deeply();
  if (native.name() == "Variable") reduce_by(reduce_variable);
  if (native.name() == "SparseMatrix") reduce_by(reduce_sparse);
  if (native.method("state_dict") != nullptr) {
    reduce_by(is_trained ? reduce_trained : reduce_stateful);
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
        tools::Entry("_UW(log_var)", trained_from<jd::scalarize::UW>, "Unpickles a UW."),
        tools::Entry("_IMTLL(log_scale)", trained_from<jd::scalarize::IMTLL>, "Unpickles an IMTLL."),
        tools::Entry("_record(name, fields, items)", record_from, "Unpickles a named tuple of results.")}) {
    const auto [name, function] = tools::named_function(entry);
    module.attr(name.c_str()) = to_python(function);
    module.attr(name.c_str()).attr("__module__") = "jacana._core";
  }
}

}  // namespace jacana::python
