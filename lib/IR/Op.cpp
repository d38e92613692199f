#include "IR/Op.h"

namespace ingot {

std::string Op::attributeText() const {
  auto show = []<typename Field>(const Field *field) {
    if constexpr (std::is_same_v<Field, Shape>)
      return toString(*field);
    else
      return fmt::format("{}", *field);
  };
  std::vector<std::string> parts;
  // One list of fields serves reading and writing. Nothing is written here.
  for (const Attribute &attribute : const_cast<Op *>(this)->attributes())
    parts.push_back(fmt::format("{}={}", attribute.name, std::visit(show, attribute.field)));
  return fmt::to_string(fmt::join(parts, ", "));
}

} // namespace ingot
