#pragma once

#include <cstddef>
#include <vector>

/// Operand lists are runs of several kinds; these put them together and take them apart.
namespace jacana::trace {

template <class T, class... Rest>
std::vector<T> joined(std::vector<T> first, const Rest&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

template <class T>
std::vector<T> part(const std::vector<T>& list, std::size_t begin, std::size_t end) {
  return {list.begin() + static_cast<std::ptrdiff_t>(begin), list.begin() + static_cast<std::ptrdiff_t>(end)};
}

template <class T>
std::vector<T> head(const std::vector<T>& list, std::size_t count) {
  return part(list, 0, count);
}

template <class T>
std::vector<T> tail(const std::vector<T>& list, std::size_t begin) {
  return part(list, begin, list.size());
}

/// The items whose flag is `wanted`.
template <class T>
std::vector<T> picked(const std::vector<T>& list, const std::vector<bool>& mask, bool wanted = true) {
  std::vector<T> result;
  for (std::size_t i = 0; i < list.size(); ++i) {
    if (mask[i] == wanted) result.push_back(list[i]);
  }
  return result;
}

/// The inverse of `picked`, with default items in the gaps.
template <class T>
std::vector<T> spread(const std::vector<T>& items, const std::vector<bool>& mask, bool wanted = true) {
  std::vector<T> result(mask.size());
  auto next = items.begin();
  for (std::size_t i = 0; i < mask.size(); ++i) {
    if (mask[i] == wanted) result[i] = *next++;
  }
  return result;
}

}  // namespace jacana::trace
