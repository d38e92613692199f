#include "GPU/Writer.h"

#include "GPU/Nvrtc.h"
#include "GPU/Prelude.h"
#include "Support/Hash.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

/// Leaves room below 2^31 for addresses in padding, and in tiles that jut out.
constexpr int64_t mostNarrowBytes = int64_t{3} << 29;

} // namespace

Text both(const Text &first, const Text &second) {
  return first.empty() || second.empty() ? first + second : first + " && " + second;
}

Writer::Writer(const Target &target, std::span<const Type> arguments)
    : target_(target), hasWideIndices_(std::ranges::any_of(arguments, [](const Type &type) {
        return type.bytes() > mostNarrowBytes;
      })) {}

void Writer::append(std::string_view text) {
  body_.append(2 * static_cast<size_t>(depth_), ' ').append(text) += '\n';
}

void Writer::block(const Text &header, FunctionRef<void()> body) {
  append(header.empty() ? "{" : header + " {");
  ++depth_;
  body();
  --depth_;
  append("}");
}

void Writer::loop(std::string_view hint, int64_t count, FunctionRef<void(const Text &)> body) {
  if (count == 1)
    return body("0");
  Text counter = freshName(hint);
  block(fmt::format("for (Index {0} = 0; {0} < {1}; ++{0})", counter, count),
        [&] { body(counter); });
}

void Writer::unrolled(std::string_view hint, int64_t count, FunctionRef<void(const Text &)> body) {
  if (count != 1)
    append("#pragma unroll");
  loop(hint, count, body);
}

void Writer::when(const Text &condition, FunctionRef<void()> body) {
  if (condition.empty())
    body();
  else
    block(fmt::format("if ({})", condition), body);
}

Text Writer::define(std::string_view type, std::string_view hint, const Text &value) {
  Text name = freshName(hint);
  if (type.ends_with('*'))
    line("{}const {} = {};", type, name, value);
  else
    line("const {} {} = {};", type, name, value);
  return name;
}

Text Writer::freshName(std::string_view hint) {
  return fmt::format("{}_{}", hint, nameCounts_[std::string(hint)]++);
}

Text Writer::argument(size_t position) {
  auto index = std::ranges::find(arguments_, position) - arguments_.begin();
  if (index == std::ssize(arguments_))
    arguments_.push_back(position);
  return fmt::format("a{}", index);
}

Text Writer::raiseError() {
  return fmt::format("if (*(GLOBAL int *){0} == 0) *(GLOBAL int *){0} = errorNumber;",
                     argument(statusArgument));
}

Text Writer::parameters() const {
  std::vector<Text> list;
  for (size_t index = 0; index < arguments_.size(); ++index) {
    list.push_back(target_.isCuda() ? fmt::format("uchar *a{}", index)
                                    : fmt::format("GLOBAL uchar *a{0}, ulong a{0}Offset", index));
    if (arguments_[index] == statusArgument)
      list.emplace_back("int errorNumber");
  }
  return fmt::to_string(fmt::join(list, ", "));
}

Launch Writer::finish(const Grid &grid) {
  std::string head;
  std::string rest = fmt::format("({}) {{\n", parameters());
  if (target_.isCuda()) {
    Text bounds = fmt::to_string(grid.threads);
    if (grid.residentBlocks > 1)
      bounds += fmt::format(", {} - {}", grid.residentBlocks, sparedBlocksMacro);
    else if (grid.residentBlocks == 1)
      bounds += ", 1";
    head = fmt::format("extern \"C\" __global__ void __launch_bounds__({}) ", bounds);
    if (!waitsByItself_)
      rest += "  letNextKernelStart();\n  waitForPreviousKernel();\n";
  } else {
    head =
        fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void ", grid.threads);
    for (size_t index = 0; index < arguments_.size(); ++index)
      rest += fmt::format("  a{0} += a{0}Offset;\n", index);
  }
  rest += body_ + "}\n";
  head = preludeFor(body_, target_.api, hasWideIndices_) + "\n" + head;
  std::string entry = fmt::format("k{}", digestOf(head + rest).hex());
  return {.binary = std::make_shared<Binary>(Binary{entry, head + entry + rest}),
          .blocks = grid.blocks,
          .threads = grid.threads,
          .arguments = arguments_,
          .startsEarly = target_.architecture >= 90};
}

} // namespace ingot::gpu
