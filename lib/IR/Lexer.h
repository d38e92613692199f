#pragma once

#include "Support/Errors.h"

#include <charconv>

namespace ingot {

/// Whether `text` needs no quotes in the text form.
bool isPlainWord(std::string_view text);

/// Splits the text form into words, quoted strings and punctuation, skipping # comments.
class Lexer {
public:
  explicit Lexer(std::string_view text) : text_(text) {}

  /// The line that the reading has reached.
  int64_t line() const;

  bool atEnd() const;
  bool peek(char punctuation) const;
  bool accept(char punctuation);
  void expect(char punctuation);
  bool acceptWord(std::string_view keyword);
  std::string_view word(std::string_view expected);
  /// A word, or a string in quotes.
  std::string name();

  template <typename Number>
  Number number() {
    std::string_view digits = word("a number");
    Number value{};
    auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
    if (error != std::errc() || end != digits.data() + digits.size())
      fail(ErrorCode::InvalidFile, "{} is not a valid number here", quote(digits.substr(0, 40)));
    return value;
  }

  /// Reads items separated by commas, up to and including `closing`.
  template <typename ReadItem>
  void list(char closing, ReadItem readItem) {
    if (accept(closing))
      return;
    do
      readItem();
    while (accept(','));
    expect(closing);
  }

private:
  /// Where the next token starts.
  size_t nextToken() const;
  std::string_view nextWord() const;
  [[noreturn]] void failExpecting(std::string_view expected);

  std::string_view text_;
  size_t position_ = 0;
};

} // namespace ingot
