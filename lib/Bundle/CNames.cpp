#include "Bundle/CNames.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <gnu/lib-names.h>
#include <llvm/ADT/StringExtras.h>

namespace ingot::bundle {

std::string toIdentifier(std::string_view name) {
  std::string identifier = name.empty() || llvm::isDigit(name[0]) ? "A" : "";
  for (char c : name)
    identifier += llvm::isAlnum(c) ? c : '_';
  return identifier;
}

std::string toFileName(std::string name) {
  constexpr std::string_view special = "/\\\"?*";
  std::ranges::replace_if(
      name, [&](unsigned char c) { return c < ' ' || special.find(c) != std::string_view::npos; },
      '_');
  return name;
}

std::vector<std::string> distinctIdentifiers(std::span<const std::string> names,
                                             std::set<std::string> taken) {
  std::vector<std::string> identifiers(names.size());
  for (bool wantsExact : {true, false})
    for (size_t index = 0; index < names.size(); ++index) {
      std::string cleaned = toIdentifier(names[index]);
      if (identifiers[index].empty() && (cleaned == names[index] || !wantsExact) &&
          taken.insert(cleaned).second)
        identifiers[index] = cleaned;
    }
  for (size_t index = 0; index < names.size(); ++index)
    for (int suffix = 1; identifiers[index].empty(); ++suffix)
      if (std::string next = fmt::format("{}__{}", toIdentifier(names[index]), suffix);
          taken.insert(next).second)
        identifiers[index] = next;
  return identifiers;
}

bool isReservedInC(std::string_view identifier) {
  constexpr llvm::StringRef words =
      "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t "
      "char16_t char32_t class co_await co_return co_yield compl concept const const_cast "
      "consteval constexpr constinit continue decltype default delete do double dynamic_cast else "
      "enum explicit export extern false float for friend goto if inline int linux long main "
      "mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected "
      "public register reinterpret_cast requires restrict return short signed sizeof static "
      "static_assert static_cast struct switch template this thread_local throw true try typedef "
      "typeid typename typeof union unix unsigned using virtual void volatile wchar_t while xor "
      "xor_eq";
  return llvm::is_contained(llvm::split(words, ' '), llvm::StringRef(identifier));
}

bool isInCLibrary(const std::string &identifier) {
  static void *libmAndLibc = dlopen(LIBM_SO, RTLD_LAZY);
  return dlsym(libmAndLibc, identifier.c_str()) != nullptr;
}

std::string cString(std::string_view text) {
  // "?" starts a trigraph, and "*" opens or closes a comment.
  constexpr std::string_view special = "\"\\?*";
  std::string literal = "\"";
  for (char c : text)
    literal += llvm::isPrint(c) && special.find(c) == std::string_view::npos
                   ? std::string(1, c)
                   : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  return literal + '"';
}

std::string cBytes(std::string_view bytes) {
  constexpr size_t perLine = 16;
  std::string text;
  text.reserve(bytes.size() * 5 + bytes.size() / perLine + 1);
  for (size_t count = 0; unsigned char byte : bytes) {
    text += {'0', 'x', llvm::hexdigit(byte >> 4), llvm::hexdigit(byte & 15), ','};
    if (++count % perLine == 0 || count == bytes.size())
      text += '\n';
  }
  return text;
}

} // namespace ingot::bundle
