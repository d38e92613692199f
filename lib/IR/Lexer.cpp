#include "IR/Lexer.h"

#include <algorithm>

namespace ingot {
namespace {

bool isDigit(char c) { return c >= '0' && c <= '9'; }

bool isWordCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '.' ||
         c == '-' || c == '+';
}

} // namespace

// A word that starts with a digit is the number of a value that has no name.
bool isPlainWord(std::string_view text) {
  return !text.empty() && !isDigit(text[0]) && std::ranges::all_of(text, isWordCharacter);
}

int64_t Lexer::line() const { return 1 + std::ranges::count(text_.substr(0, position_), '\n'); }

size_t Lexer::nextToken() const {
  size_t start = text_.find_first_not_of(" \t\r\n", position_);
  while (start < text_.size() && text_[start] == '#')
    start = text_.find_first_not_of(" \t\r\n", text_.find('\n', start));
  return std::min(start, text_.size());
}

std::string_view Lexer::nextWord() const {
  std::string_view rest = text_.substr(nextToken());
  return {rest.begin(), std::ranges::find_if_not(rest, isWordCharacter)};
}

void Lexer::failExpecting(std::string_view expected) {
  position_ = nextToken();
  std::string_view rest = text_.substr(position_, 20);
  fail(ErrorCode::InvalidFile, "expected {}, found {}", expected,
       atEnd() ? "the end of the file" : quote(rest.substr(0, rest.find_first_of("\r\n"))));
}

bool Lexer::atEnd() const { return nextToken() == text_.size(); }

bool Lexer::peek(char punctuation) const {
  return text_.substr(nextToken()).starts_with(punctuation);
}

bool Lexer::accept(char punctuation) {
  if (!peek(punctuation))
    return false;
  position_ = nextToken() + 1;
  return true;
}

void Lexer::expect(char punctuation) {
  if (!accept(punctuation))
    failExpecting(fmt::format("'{}'", punctuation));
}

bool Lexer::acceptWord(std::string_view keyword) {
  if (nextWord() != keyword)
    return false;
  position_ = nextToken() + keyword.size();
  return true;
}

std::string_view Lexer::word(std::string_view expected) {
  std::string_view found = nextWord();
  if (found.empty())
    failExpecting(expected);
  position_ = nextToken() + found.size();
  return found;
}

std::string Lexer::name() {
  if (!accept('"'))
    return std::string(word("a name"));
  auto take = [&] {
    if (position_ == text_.size() || text_[position_] == '\n')
      fail(ErrorCode::InvalidFile, "a string has no closing quote");
    return text_[position_++];
  };
  std::string content;
  for (char c = take(); c != '"'; c = take()) {
    bool isEscaped = c == '\\';
    c = isEscaped ? take() : c;
    if (isEscaped && c == 'x') {
      const std::string digits = {take(), take()};
      uint8_t code = 0;
      if (std::from_chars(digits.data(), digits.data() + 2, code, 16).ptr != digits.data() + 2)
        fail(ErrorCode::InvalidFile, "\\x needs two hexadecimal digits");
      c = static_cast<char>(code);
    }
    content += c;
  }
  return content;
}

} // namespace ingot
