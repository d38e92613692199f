#include "CPU/ObjectCache.h"

#include "Support/Errors.h"
#include "Support/Files.h"
#include "Support/Hash.h"

#include <filesystem>

namespace ingot::cpu {
namespace {

/// An entry is this line and then the object.
std::string headerFor(const std::string &symbol, std::string_view object) {
  return fmt::format("ingot-kernel 1 {} {}\n", symbol, digestOf(object).hex());
}

} // namespace

ObjectCache::ObjectCache(std::string folder) : folder_(std::move(folder)) {
  std::error_code error;
  if (!folder_.empty())
    std::filesystem::create_directories(folder_, error);
  if (error)
    fail(ErrorCode::Io, "{}: cannot be the cache folder: {}", folder_, error.message());
}

std::string ObjectCache::get(const std::string &symbol, FunctionRef<std::string()> compile) const {
  if (folder_.empty())
    return compile();
  std::string path = fmt::format("{}/{}.kernel", folder_, symbol);
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) {
    std::string entry = readFile(path);
    std::string object = entry.substr(entry.find('\n') + 1);
    if (entry.starts_with(headerFor(symbol, object)))
      return object;
  }
  std::string object = compile();
  writeFileAtomically(path, headerFor(symbol, object) + object);
  return object;
}

} // namespace ingot::cpu
