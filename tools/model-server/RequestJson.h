#pragma once

#include "Common/Tool.h"
#include "ingot/Tensor.h"

#include <nlohmann/json.hpp>

namespace ingot::server {

/// A request's JSON object. Its inputs' "data" stay text until their types are known, and all else
/// is bounded, so that reading takes little memory whatever the text. NaN and Infinity are numbers.
class RequestJson {
public:
  /// `text` must outlive the calls of `readData`.
  explicit RequestJson(std::string_view text);

  /// An input's "data" is an empty array here.
  const Json &root() const { return root_; }
  /// Throws unless the "data" of the input at this position has a value for each element.
  void requireDataSize(size_t input, const Type &type) const;
  /// The data may be flat, or nested as the shape is.
  Tensor readData(size_t input, const Type &type) const;

private:
  class Outliner;
  struct Data {
    size_t offset = 0;
    int64_t values = 0;
  };

  std::string_view text_;
  Json root_;
  std::map<size_t, Data> data_;
};

// These give an object's member, or null if it has none. They throw if it is of another kind.
const Json *findObject(const Json &object, const std::string &key);
const Json *findArray(const Json &object, const std::string &key);
const Json *findString(const Json &object, const std::string &key);
const Json *findBool(const Json &object, const std::string &key);
/// A whole number, from 0 to the largest int64_t.
const Json *findCount(const Json &object, const std::string &key);
bool isCount(const Json &value);

/// The object's "parameters", or an empty object. Throws if one is not `supported`.
const Json &parametersOf(const Json &object, std::initializer_list<std::string_view> supported);

} // namespace ingot::server
