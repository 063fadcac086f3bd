#include "tests/support/catch.hpp"
#include "tests/support/tensors.hpp"

namespace jacana::testing {
namespace {

std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST_CASE("dtypes promote as the Array API standard says, and scalars give way", "[tensor]") {
  CHECK(result_type(int8, uint8) == int16);
  CHECK(result_type(uint32, int16) == int64);
  CHECK(result_type(float16, bfloat16) == float32);
  CHECK(result_type(int64, float16) == float16);
  CHECK(result_type(float64, complex64) == complex128);
  CHECK_THROWS_AS(result_type(uint64, int8), TypeError);
  for (const DType dtype : all_dtypes) {
    if (dtype != bool_) CHECK((ones({2}, {.dtype = dtype}) * 2).dtype() == dtype);
    if (is_inexact(dtype)) CHECK((ones({2}, {.dtype = dtype}) * (Tensor(2.0) + 1)).dtype() == dtype);
  }
  CHECK((ones({2}, {.dtype = int8}) * 0.5).dtype() == float64);
  CHECK((ones({2}, {.dtype = float32}) * std::complex(0.0, 1.0)).dtype() == complex64);
  CHECK_THROWS_AS(ones({2}, {.dtype = uint8}) + 256, ValueError);
  CHECK(doubles(ones({1}, {.dtype = int8}) * -128) == Doubles{-128});
}

TEST_CASE("subscripts read and write as in NumPy", "[tensor]") {
  const Tensor x = reshape(arange(24), {2, 3, 4});
  CHECK(doubles(index(x, {-1, Slice{.step = -2}, Slice{1, 3}})) == Doubles{21, 22, 13, 14});
  CHECK(index(x, {NewAxis{}, Ellipsis{}, 0}).shape() == Shape{1, 2, 3});
  CHECK(doubles(index(x, {asarray({1, 0}), Slice{}, asarray({-1, 0})})) == Doubles{15, 19, 23, 0, 4, 8});
  CHECK(doubles(index(x, {x % 10 == 3})) == Doubles{3, 13, 23});
  CHECK(doubles(updated(arange(5), {Slice{.step = -2}}, asarray({7, 8, 9}))) == Doubles{9, 1, 8, 3, 7});
  CHECK(doubles(updated(arange(3), {asarray({1, 1, 0})}, asarray({7, 8, 9}))) == Doubles{9, 8, 2});
  CHECK(doubles(scatter_add(arange(3), asarray({1, 1, -1}), 10)) == Doubles{0, 21, 12});
}

TEST_CASE("reductions at their edges", "[tensor]") {
  const Tensor x = asarray({1.0, std::nan(""), 3.0});
  CHECK(std::isnan(max(x).item()));
  CHECK(argmin(x).item() == 1);
  CHECK(argmax(asarray({2, 5, 5})).item() == 1);
  CHECK(sum(ones({0})).item() == 0);
  CHECK(prod(ones({0})).item() == 1);
  CHECK(std::isnan(mean(ones({0})).item()));
  CHECK(var(asarray({1.0, 2.0, 6.0}), {.correction = 1}).item() == 7);
  CHECK(sum(ones({5000}, {.dtype = float16})).item() == 5000);
  CHECK(difference(sum(full({3}, 100, {.dtype = int8})), asarray(300)) == "");
}

TEST_CASE("tensors print with the fewest digits, and large ones in part", "[tensor]") {
  CHECK(to_string(asarray({0.1F, -2.0F})) == "[ 0.1, -2.0]");
  CHECK(to_string(reshape(arange(4), {2, 2})) == "[[0, 1],\n [2, 3]]");
  CHECK(to_string(arange(1'000'000'000'000) % 10) == "[0, 1, 2, ..., 7, 8, 9]");
  CHECK(to_string(asarray(std::complex(1.0, -0.5))) == "1.0-0.5j");
}

TEST_CASE("an error names the operation and the values", "[tensor][errors]") {
  const Tensor x = ones({2, 3});
  CHECK(message_of([&] { x + ones({2}); }).starts_with("add: the shapes (2, 3) and (2,)"));
  CHECK(message_of([&] { matmul(x, x); }).starts_with("matmul: the shapes (2, 3) and (2, 3)"));
  CHECK(message_of([&] { sum(x, {.axis = 2}); }).starts_with("sum: axis 2"));
  CHECK(message_of([&] { reshape(x, {4, -1}); }).starts_with("reshape: the 6 elements"));
  CHECK(message_of([&] { x[2]; }).starts_with("index: 2 is out of range"));
  CHECK(message_of([&] { max(ones({0})); }).starts_with("max: the shape (0,)"));
  CHECK(message_of([&] { x & x; }).starts_with("bitwise_and: it takes bools and integers, not float64"));
  CHECK(message_of([&] { x.to_device("tpu"); }).starts_with("to_device: there is no device \"tpu\""));
}

TEST_CASE("sizes past the limits are refused at once", "[tensor][errors]") {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  CHECK_THROWS_AS(zeros({huge, huge}), MemoryError);
  CHECK_THROWS_AS(zeros({huge, 1}) + zeros({huge}), MemoryError);
  CHECK_THROWS_AS(eval(arange(huge << 10)), MemoryError);
  CHECK_THROWS_AS(zeros(Shape(max_rank + 1, 1)), ShapeError);
  CHECK_THROWS_AS(zeros({-1}), ShapeError);
}

}  // namespace
}  // namespace jacana::testing
