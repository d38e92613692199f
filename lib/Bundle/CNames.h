// Users' text in generated C.
#pragma once

#include <set>
#include <span>
#include <string>
#include <vector>

namespace ingot::bundle {

/// Glow's rule: what is no letter or digit becomes "_", and an "A" goes before a leading digit.
std::string toIdentifier(std::string_view name);

/// Without what would lead out of a folder, or out of an #include.
std::string toFileName(std::string name);

/// A distinct identifier for each name, none of them `taken`. A name that is one already keeps it.
std::vector<std::string> distinctIdentifiers(std::span<const std::string> names,
                                             std::set<std::string> taken);

/// Whether C or C++ keeps a program from calling a function so.
bool isReservedInC(std::string_view identifier);

/// Whether this machine's libc or libm defines it.
bool isInCLibrary(const std::string &identifier);

/// A string literal in ASCII, which is also safe inside a comment.
std::string cString(std::string_view text);

/// The elements of an initializer, in lines.
std::string cBytes(std::string_view bytes);

} // namespace ingot::bundle
