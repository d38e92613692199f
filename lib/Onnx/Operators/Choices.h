#pragma once

#include "Onnx/Call.h"

namespace ingot::onnx {

/// The meaning of a text attribute that names one of `choices`. The first is the default.
template <typename Meaning>
Meaning readChoice(Call &call, const std::string &attribute,
                   const std::vector<std::pair<std::string, Meaning>> &choices) {
  std::string chosen = call.text(attribute, choices[0].first);
  for (const auto &[name, meaning] : choices)
    if (name == chosen)
      return meaning;
  unsupported("the {} {}", attribute, quote(chosen));
}

} // namespace ingot::onnx
