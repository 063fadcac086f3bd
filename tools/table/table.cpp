#include "tools/table/table.hpp"

#include <limits>
#include <numbers>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "tools/table/class.hpp"

namespace jacana::tools {

// Most functions come straight from the public headers: see WriteEntries.cmake.
Entries declared_functions();
// Classes, and the functions that need glue, are in files under classes/ and functions/.
Entries creation_functions();
Entries elementwise_functions();
Entries manipulation_functions();
Entries product_functions();
Entries linalg_functions();
Entries derivative_functions();
Entries transform_functions();
Entries control_functions();
Entries nest_functions();
Entries optim_functions();
Entries inspection_functions();
Entries fitting_functions();
Entries ode_functions();
Entries nonlinear_functions();
Entries random_functions();
Entries nn_functions();
Entries convolution_functions();
Entries export_functions();
Entries sorting_functions();
Entries dtype_functions();
Entries file_functions();
Entries descent_functions();
Entries distribute_functions();
Class config_class();
Class tape_class();
Class sparse_matrix_class();
Class variable_class();
Class mirrored_variable_class();
Class autocast_class();
Class namespace_info_class();
Class sgd_class();
Class adam_class();
Class adamw_class();
Class rmsprop_class();
Class loss_scale_class();
std::vector<Class> schedule_classes();
std::vector<Class> aggregator_classes();
std::vector<Class> weighting_classes();
std::vector<Class> scalarizer_classes();

std::vector<Named> public_names() {
  std::vector<Named> names = {{"pi", std::numbers::pi},
                              {"e", std::numbers::e},
                              {"inf", std::numeric_limits<double>::infinity()},
                              {"nan", std::numeric_limits<double>::quiet_NaN()},
                              {"newaxis", {}}};
  for (const DType dtype : all_dtypes) names.push_back({std::string(to_string(dtype)), dtype});
  for (const auto topic : {
           declared_functions,  creation_functions,    elementwise_functions, manipulation_functions,
           product_functions,   linalg_functions,      derivative_functions,  transform_functions,
           control_functions,   inspection_functions,  fitting_functions,     ode_functions,
           nonlinear_functions, random_functions,      sorting_functions,     dtype_functions,
           file_functions,      descent_functions,     distribute_functions,  nn_functions,
           nest_functions,      convolution_functions, export_functions,      optim_functions,
       }) {
    for (const Entry& entry : topic()) names.push_back(named_function(entry));
  }
  for (const auto& type : classes()) {
    if (type->name() == "_Config") names.push_back({"config", type->call({})});
    if (!type->name().starts_with('_')) names.push_back({std::string(type->name()), ObjectPtr(type)});
  }
  return names;
}

const std::vector<std::shared_ptr<const Class>>& classes() {
  // Never destroyed: instances point to their classes, and the host may keep some to the very end.
  static const auto* const all = [] {
    auto* made = new std::vector<std::shared_ptr<const Class>>;
    for (const auto make : {
             config_class,
             tape_class,
             sparse_matrix_class,
             variable_class,
             mirrored_variable_class,
             autocast_class,
             namespace_info_class,
             sgd_class,
             adam_class,
             adamw_class,
             rmsprop_class,
             loss_scale_class,
         })
      made->push_back(std::make_shared<const Class>(make()));
    for (const auto family : {schedule_classes, aggregator_classes, weighting_classes, scalarizer_classes}) {
      for (Class& type : family()) made->push_back(std::make_shared<const Class>(std::move(type)));
    }
    return made;
  }();
  return *all;
}

namespace {

Tensor transposed_matrix(const Tensor& x) {
  if (x.ndim() == 2) return transpose(x);
  throw ShapeError("T: the shape " + to_string(x.shape()) +
                   " is not a matrix's. Use mT for the last two axes, or transpose().");
}

}  // namespace

std::span<const Property> tensor_properties() {
  static constexpr std::array all = {
      Property{"shape", [](const Tensor& x) { return tuple_of(x.shape()); }, "The extents."},
      Property{"dtype", [](const Tensor& x) { return Value(x.dtype()); }, "The type of the elements."},
      Property{"ndim", [](const Tensor& x) { return Value(x.ndim()); }, "The number of axes."},
      Property{"size", [](const Tensor& x) { return Value(x.size()); }, "The number of elements."},
      Property{"device", [](const Tensor& x) { return Value(x.device()); },
               "'cpu', 'cuda', 'cuda:1' and so on."},
      Property{"T", [](const Tensor& x) { return Value(transposed_matrix(x)); },
               "The transpose of a matrix."},
      Property{"mT", [](const Tensor& x) { return Value(matrix_transpose(x)); },
               "The last two axes swapped."},
      Property{"real", [](const Tensor& x) { return Value(real(x)); }, "The real part."},
      Property{"imag", [](const Tensor& x) { return Value(imag(x)); }, "The imaginary part."},
      Property{"itemsize", [](const Tensor& x) { return Value(std::int64_t{itemsize(x.dtype())}); },
               "The bytes of one element."},
      Property{"nbytes", [](const Tensor& x) { return Value(x.size() * itemsize(x.dtype())); },
               "The bytes of all the elements."},
  };
  return all;
}

}  // namespace jacana::tools
