#pragma once

#include <initializer_list>
#include <optional>
#include <vector>

namespace jacana {

/// One axis, several, or by default all of them. A negative axis counts from the end.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : listed_(std::vector{axis}) {}
  Axes(std::initializer_list<int> axes) : listed_(axes) {}
  Axes(std::vector<int> axes) : listed_(std::move(axes)) {}

  /// Empty when all axes are meant.
  const std::optional<std::vector<int>>& listed() const { return listed_; }

 private:
  std::optional<std::vector<int>> listed_;
};

struct AxisOption {
  int axis = 0;
};

struct AxesOption {
  Axes axis;
};

/// For functions that flatten their input, or take its only axis, when none is given.
struct OptionalAxis {
  std::optional<int> axis;
};

}  // namespace jacana
