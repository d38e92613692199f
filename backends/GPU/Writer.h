// Kernels are written once, in the C that CUDA and OpenCL share. Prelude.cpp bridges the rest.
#pragma once

#include "GPU/Target.h"
#include "Support/FunctionRef.h"

#include <fmt/format.h>

#include <map>

namespace ingot::gpu {

/// An expression in C.
using Text = std::string;

/// Both conditions, of which either may be empty.
Text both(const Text &first, const Text &second);

/// The text of one kernel. In both dialects it may use uchar, ushort, uint, ulong, Index and
/// UnsignedIndex; GLOBAL and LOCAL for pointers, and SHARED for arrays in the outermost block;
/// THREAD, BLOCK_X, BLOCK_Y, BLOCK_Z and BARRIER(); and the functions in Prelude.cpp.
class Writer {
public:
  /// `arguments` are the step's. They decide whether `Index` has 32 bits or 64.
  Writer(const Target &target, std::span<const Type> arguments);

  const Target &target() const { return target_; }

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args &&...args) {
    append(fmt::format(format, std::forward<Args>(args)...));
  }
  /// `header { body }`
  void block(const Text &header, FunctionRef<void()> body);
  /// A loop from 0 up to `count`, whose counter `body` gets. A single turn needs no loop.
  void loop(std::string_view hint, int64_t count, FunctionRef<void(const Text &)> body);
  /// The same, for the kernel's compiler to unroll, so that arrays stay in registers.
  void unrolled(std::string_view hint, int64_t count, FunctionRef<void(const Text &)> body);
  /// `body`, where `condition` holds. An empty condition always does.
  void when(const Text &condition, FunctionRef<void()> body);
  /// Defines a constant with a new name that starts with `hint`, and returns the name.
  Text define(std::string_view type, std::string_view hint, const Text &value);
  Text freshName(std::string_view hint);

  /// A `GLOBAL uchar *` to a step's argument, or to `scratchArgument`. The kernel takes only those
  /// that are asked for.
  Text argument(size_t position);
  /// The statement that raises the kernel's possible error.
  Text raiseError();

  /// Says that the kernel calls `waitForPreviousKernel` itself, before it touches anything but
  /// constants. Otherwise it starts with that call.
  void waitsByItself() { waitsByItself_ = true; }

  struct Grid {
    std::array<int64_t, 3> blocks = {1, 1, 1};
    int threads = 1;
    /// If not 0, the registers are limited so that this many blocks fit on a multiprocessor.
    int residentBlocks = 0;
  };
  /// The launch, whose binary holds the source. Kernels that come out equal have the same entry.
  Launch finish(const Grid &grid);

private:
  void append(std::string_view text);
  Text parameters() const;

  Target target_;
  bool hasWideIndices_;
  bool waitsByItself_ = false;
  std::string body_;
  int depth_ = 1;
  std::map<std::string, int, std::less<>> nameCounts_;
  /// In the order of the parameters.
  std::vector<size_t> arguments_;
};

} // namespace ingot::gpu
