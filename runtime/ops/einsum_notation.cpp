#include <fmt/core.h>

#include <algorithm>

#include "runtime/ops/einsum.hpp"

namespace jacana::ops {
namespace {

constexpr std::string_view letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view ellipsis = "...";
constexpr std::size_t most_operands = 64;

[[noreturn]] void refuse(std::string_view problem) {
  throw ValueError(fmt::format(R"(einsum: {}. Write subscripts like "...ij,jk->...ik".)", problem));
}

std::string name_of(Label label) {
  return label < max_rank ? "an axis of the ellipsis" : fmt::format("'{}'", letters[label - max_rank]);
}

Labels labels_of(std::string_view term, int ellipsis_rank) {
  Labels labels;
  bool seen_ellipsis = false;
  for (std::string_view rest = term; !rest.empty();) {
    if (const std::size_t letter = letters.find(rest[0]); letter != std::string_view::npos) {
      labels.push_back(max_rank + static_cast<int>(letter));
      rest.remove_prefix(1);
    } else if (rest.starts_with(ellipsis) && !seen_ellipsis) {
      for (Label label = max_rank - ellipsis_rank; label < max_rank; ++label) labels.push_back(label);
      seen_ellipsis = true;
      rest.remove_prefix(ellipsis.size());
    } else {
      refuse(fmt::format(R"("{}" may hold only ASCII letters and one ellipsis)", term));
    }
  }
  return labels;
}

Labels input_labels(std::string_view term, const Tensor& operand) {
  const int unnamed = operand.ndim() - static_cast<int>(labels_of(term, 0).size());
  if (unnamed < 0 || (unnamed > 0 && term.find(ellipsis) == std::string_view::npos)) {
    throw ShapeError(
        fmt::format(R"(einsum: "{}" does not fit the shape {}. Give each axis a letter, or use "...".)", term,
                    to_string(operand.shape())));
  }
  return labels_of(term, unnamed);
}

/// Operands broadcast against each other, but a diagonal needs equal extents.
void merge_extents(const Labels& labels, const Shape& shape, Shape& extents) {
  for (std::size_t axis = 0; axis < labels.size(); ++axis) {
    std::int64_t& known = extents[labels[axis]];
    const std::int64_t first = shape[std::ranges::find(labels, labels[axis]) - labels.begin()];
    if (known == 1) known = first;
    if (shape[axis] != first || (first != 1 && first != known)) {
      throw ShapeError(fmt::format("einsum: {} has the extents {} and {}, which must be equal.",
                                   name_of(labels[axis]), shape[axis] != first ? first : known, shape[axis]));
    }
  }
}

/// The ellipsis, and then the letters that appear once.
Labels implicit_output(const std::vector<int>& uses) {
  Labels output;
  for (Label label = 0; label < label_count; ++label) {
    if (label < max_rank ? uses[label] > 0 : uses[label] == 1) output.push_back(label);
  }
  return output;
}

Labels explicit_output(std::string_view term, const std::vector<int>& uses) {
  const auto ellipsis_rank =
      static_cast<int>(max_rank - std::count(uses.begin(), uses.begin() + max_rank, 0));
  Labels output = labels_of(term, ellipsis_rank);
  if (ellipsis_rank > 0 && term.find(ellipsis) == std::string_view::npos) {
    refuse("an operand has axes under an ellipsis, so the output needs one too");
  }
  for (const Label label : output) {
    if (uses[label] == 0) refuse(fmt::format("the output has {}, but no operand does", name_of(label)));
    if (std::ranges::count(output, label) > 1) refuse(fmt::format("the output repeats {}", name_of(label)));
  }
  return output;
}

}  // namespace

Notation parse_subscripts(std::string_view subscripts, const Tensors& operands) {
  if (operands.size() > most_operands) {
    throw ValueError(fmt::format("einsum: {} operands are past the limit of {}. Split the product in parts.",
                                 operands.size(), most_operands));
  }
  std::string text(subscripts);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  std::string_view terms = std::string_view(text).substr(0, arrow);
  if (const auto count = std::ranges::count(terms, ',') + 1; count != std::ssize(operands)) {
    refuse(fmt::format("the subscripts describe {} operands, but there are {}", count, operands.size()));
  }

  Notation notation;
  std::vector<int> uses(label_count);
  for (const Tensor& operand : operands) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(terms.size(), term.size() + 1));
    const Labels& labels = notation.inputs.emplace_back(input_labels(term, operand));
    merge_extents(labels, operand.shape(), notation.extents);
    for (const Label label : labels) ++uses[label];
  }
  notation.output =
      arrow == std::string::npos ? implicit_output(uses) : explicit_output(text.substr(arrow + 2), uses);
  return notation;
}

}  // namespace jacana::ops
