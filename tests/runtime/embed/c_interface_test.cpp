#include <dlpack/dlpack.h>
#include <jacana/jacana.h>

#include <array>
#include <string>
#include <vector>

#include "tests/runtime/embed/allocations.hpp"
#include "tests/support/catch.hpp"

namespace {

using Elements = std::vector<double>;

struct Array {
  Array(Elements given, std::vector<std::int64_t> extents)
      : elements(std::move(given)), shape(std::move(extents)) {
    managed.dl_tensor = {
        elements.data(), {kDLCPU, 0}, static_cast<int>(shape.size()), {kDLFloat, 64, 1}, shape.data()};
    managed.manager_ctx = &deletions;
    managed.deleter = [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); };
  }

  Elements elements;
  std::vector<std::int64_t> shape;
  int deletions = 0;
  DLManagedTensor managed{};
};

jacana_value* call(const char* name, const std::vector<jacana_value*>& arguments) {
  return jacana_call(name, arguments.size(), arguments.data());
}

Elements elements_of(const jacana_value* tensor) {
  DLManagedTensor* array = jacana_to_dlpack(tensor);
  INFO(jacana_error());
  REQUIRE(array != nullptr);
  std::int64_t size = 1;
  for (int axis = 0; axis < array->dl_tensor.ndim; ++axis) size *= array->dl_tensor.shape[axis];
  const auto* first = static_cast<const double*>(array->dl_tensor.data);
  Elements elements(first, first + size);
  array->deleter(array);
  return elements;
}

bool error_names(const char* cause) { return std::string(jacana_error()).find(cause) != std::string::npos; }

jacana_value* cube(void* /*context*/, std::size_t /*count*/, jacana_value* const* x) {
  return call("pow", {x[0], jacana_int(3)});
}

TEST_CASE("C shares an array, and gives it back once", "[c]") {
  Array x({1, 2, 3, 4}, {2, 2});
  jacana_open_scope();
  jacana_value* tensor = jacana_from_dlpack(&x.managed);
  CHECK(elements_of(call("sum", {tensor, jacana_keyword("axis", jacana_int(0))})) == Elements{4, 6});
  DLManagedTensor* same = jacana_to_dlpack(tensor);
  CHECK(same->dl_tensor.data == x.elements.data());
  same->deleter(same);
  CHECK(jacana_close_scope(tensor) == tensor);
  CHECK(x.deletions == 0);
  jacana_free(tensor);
  CHECK(x.deletions == 1);
}

TEST_CASE("C reads strides and offsets", "[c]") {
  Array x({0, 1, 2, 3, 4}, {2, 2});
  std::array<std::int64_t, 2> strides = {1, 2};
  x.managed.dl_tensor.strides = strides.data();
  x.managed.dl_tensor.byte_offset = sizeof(double);
  jacana_open_scope();
  CHECK(elements_of(jacana_from_dlpack(&x.managed)) == Elements{1, 3, 2, 4});
  jacana_close_scope(nullptr);
  CHECK(x.deletions == 1);
}

TEST_CASE("C gets the strides of a tensor spelt out", "[c]") {
  Array x(Elements(24), {2, 3, 4});
  jacana_open_scope();
  DLManagedTensor* given = jacana_to_dlpack(jacana_from_dlpack(&x.managed));
  const std::int64_t* strides = given->dl_tensor.strides;
  REQUIRE(strides != nullptr);
  CHECK(std::vector(strides, strides + 3) == std::vector<std::int64_t>{12, 4, 1});
  given->deleter(given);
  jacana_close_scope(nullptr);
}

TEST_CASE("C differentiates a callback, densely, sparsely and into its own arrays", "[c]") {
  Array x({1, 2}, {2});
  Array y({0, 0}, {2});
  Array slopes({9, 9, 9, 9}, {2, 2});
  jacana_open_scope();
  jacana_value* f = jacana_function(cube, nullptr);
  jacana_value* tensor = jacana_from_dlpack(&x.managed);
  jacana_value* sparse = jacana_apply(call("sparse_jacobian", {f}), 1, &tensor);
  CHECK(elements_of(jacana_attribute(sparse, "data")) == Elements{3, 12});
  CHECK(elements_of(jacana_apply(jacana_attribute(sparse, "todense"), 0, nullptr)) == Elements{3, 0, 0, 12});
  jacana_compiled* compiled = jacana_compile(call("value_and_jacobian", {f}), 1, &tensor);
  jacana_close_scope(nullptr);

  x.elements[1] = 3;
  const std::array inputs = {&x.managed};
  const std::array outputs = {&y.managed, &slopes.managed};
  int status = -1;
  const auto run = [&] { status = jacana_run(compiled, 1, inputs.data(), 2, outputs.data()); };
  CHECK(jacana::test::allocations_and_locks_in(run) == 0);
  CHECK(status == 0);
  CHECK(y.elements == Elements{1, 27});
  CHECK(slopes.elements == Elements{3, 0, 0, 27});

  std::array<std::int64_t, 2> by_columns = {1, 2};
  slopes.managed.dl_tensor.strides = by_columns.data();
  run();
  CHECK((status == -1 && error_names("output 1 must be row-major")));
  jacana_free_compiled(compiled);
}

TEST_CASE("an error reaches C through callbacks and later calls", "[c]") {
  const auto misspelt = [](void*, std::size_t, jacana_value* const* x) {
    return call("sum", {call("sine", {x[0]})});
  };
  jacana_open_scope();
  jacana_value* one = jacana_float(1);
  CHECK(jacana_to_dlpack(jacana_apply(call("grad", {jacana_function(misspelt, nullptr)}), 1, &one)) ==
        nullptr);
  CHECK(error_names("no function 'sine'"));
  CHECK((jacana_item(jacana_list(1, &one), 1) == nullptr && error_names("out of range")));
  CHECK((jacana_attribute(one, "colour") == nullptr && error_names("colour")));
  CHECK((jacana_string(nullptr) == nullptr && jacana_set_threads(0) == -1));

  Array bad({1}, {-1});
  CHECK((jacana_from_dlpack(&bad.managed) == nullptr && bad.deletions == 1));
  bad.shape[0] = 1;
  bad.managed.dl_tensor.device.device_type = kDLCUDA;
  CHECK((jacana_from_dlpack(&bad.managed) == nullptr && error_names("kDLCPU")));
  jacana_close_scope(nullptr);
  CHECK((jacana_close_scope(nullptr) == nullptr && error_names("no scope")));
}

}  // namespace
