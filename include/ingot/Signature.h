#pragma once

#include "ingot/Type.h"

namespace ingot {

/// An input or an output of a network.
struct Port {
  std::string name;
  Type type;

  bool operator==(const Port &) const = default;
};

/// What a network takes and gives, in the model's order.
struct Signature {
  std::vector<Port> inputs;
  std::vector<Port> outputs;

  bool operator==(const Signature &) const = default;
};

} // namespace ingot
