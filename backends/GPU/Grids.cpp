#include "GPU/Grids.h"

#include "GPU/Formula.h"
#include "Support/Arithmetic.h"

namespace ingot::gpu {

Clamped clamp(Writer &k, std::string_view hint, const Text &number, int64_t reach, int64_t count) {
  Text name = k.define("Index", hint, number);
  if (reach <= count)
    return {name, {}};
  Text isValid = fmt::format("{} < {}", name, count);
  return {k.define("Index", hint, fmt::format("{} ? {} : {}", isValid, name, count - 1)), isValid};
}

Launch forEachPosition(Writer &k, const Shape &extents,
                       FunctionRef<void(const std::vector<Text> &)> body) {
  int64_t count = product(extents);
  int threads = count < threadsToFill(k.target()) ? mostThreads / 4 : mostThreads;
  Text item = k.define("Index", "item", fmt::format("BLOCK_X * {} + THREAD", threads));
  if (count % threads != 0)
    k.line("if ({} >= {}) return;", item, count);
  body(unflatten(k, item, extents));
  return k.finish({.blocks = {ceilDiv(count, threads), 1, 1}, .threads = threads});
}

} // namespace ingot::gpu
