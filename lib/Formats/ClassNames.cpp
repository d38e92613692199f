#include "Formats/Labels.h"

#include "Formats/Text.h"
#include "Support/Errors.h"

namespace ingot {

std::vector<std::string> readClassNames(const std::string &path) {
  std::vector<std::string> names;
  for (const TextLine &line : readTextLines(path)) {
    // A spreadsheet pads rows with separators, and quotes the names that hold one.
    std::string_view name = trim(line.text, " \t,;");
    if (name.starts_with('"') && name.ends_with('"'))
      if (auto fields = splitFields(name, ','); fields.size() == 1) {
        names.push_back(fields[0]);
        continue;
      }
    names.emplace_back(name);
  }
  if (names.empty())
    fail(ErrorCode::InvalidFile, "{}: has no class names", path);
  return names;
}

} // namespace ingot
