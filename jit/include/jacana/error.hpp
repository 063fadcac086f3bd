#pragma once

#include <stdexcept>

namespace jacana {

/// The base of all errors. A message names the operation, the values and the remedy.
/// A call that throws has changed nothing.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument has the right type and a wrong value.
class ValueError : public Error {
 public:
  using Error::Error;
};

/// Shapes or axes do not fit together.
class ShapeError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// A dtype, or the kind of an argument, is not one that the operation takes.
class TypeError : public Error {
 public:
  using Error::Error;
};

class IndexError : public Error {
 public:
  using Error::Error;
};

class MemoryError : public Error {
 public:
  using Error::Error;
};

}  // namespace jacana
