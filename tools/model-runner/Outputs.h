#pragma once

#include "Common/Tool.h"
#include "ingot/Tensor.h"

namespace ingot {

/// Makes the folder if it is missing, and throws now what writing there would throw later.
void prepareOutputFolder(const std::string &folder);

std::string outputPath(const std::string &folder, size_t index);

/// The keys name, type and shape; and, if it has finite elements, their min, max and mean; and
/// not_finite, if there are others.
Json summarizeOutput(const std::string &name, const Tensor &tensor);

/// One line for what `summarizeOutput` gave.
std::string summaryLine(const Json &summary);

} // namespace ingot
