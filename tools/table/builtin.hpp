#pragma once

#include "tools/table/entry.hpp"

namespace jacana::tools {

/// An entry that can be called: it matches arguments to parameters as Python does.
class Builtin : public Object {
 public:
  explicit Builtin(const Entry& entry);

  /// With its namespace, as in "linalg.solve".
  std::string_view name() const { return name_; }
  std::string_view signature() const { return signature_; }
  /// The name and fields of its result, as in "QRResult(Q, R)". Empty unless that is a record.
  std::string_view record() const { return record_; }
  std::string_view doc() const { return entry_.doc; }
  const std::type_info& types() const { return *entry_.types; }

  Value call(const Arguments& arguments) const override;

 private:
  struct Parameter {
    std::string_view name;
    std::optional<Value> fallback;
    bool by_keyword = true;
  };

  std::size_t position_of(std::string_view keyword) const;
  [[noreturn]] void refuse(const std::string& problem) const;

  Entry entry_;
  std::string_view name_;
  std::string_view signature_;
  std::string_view record_;
  std::vector<Parameter> parameters_;
  std::size_t positional_count_ = 0;
  bool variadic_ = false;  ///< The parameter after the positional ones takes the rest, as a tuple.
};

/// The entry as a function, under its name.
Named named_function(const Entry& entry);

}  // namespace jacana::tools
