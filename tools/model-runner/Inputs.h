#pragma once

#include "Models/Model.h"

namespace ingot {

/// Reads each `[name=]FILE`. Those without a name go to the inputs that are left, in order. Unless
/// `mayLeaveSomeOut`, there must be one for every input, or none at all.
NamedTensors readInputs(const std::vector<std::string> &arguments, const Model &model,
                        bool mayLeaveSomeOut);

/// A tensor for each input of `function`: the given one, or seeded data if none at all is given.
NamedTensors completeInputs(const Function &function, const NamedTensors &given);

} // namespace ingot
