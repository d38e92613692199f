#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

struct TextLine {
  size_t number;
  std::string text;
};

/// The lines of a UTF-8 file, without those that hold only spaces and separators.
std::vector<TextLine> readTextLines(const std::string &path);

/// The fields of one line of CSV, unquoted and trimmed.
std::vector<std::string> splitFields(std::string_view line, char separator);

std::string_view trim(std::string_view text, std::string_view unwanted = " \t");
std::string toLowerAscii(std::string text);
bool isUtf8(const std::string &text);

} // namespace ingot
