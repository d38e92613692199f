#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace ingot {

/// One name a line. Blank lines do not count.
std::vector<std::string> readClassNames(const std::string &path);

/// The class of each file, from rows of `file,class` with or without a header. A key is the name
/// as written, with slashes for backslashes and without a leading "./".
std::map<std::string, int64_t> readGroundTruth(const std::string &path);

} // namespace ingot
