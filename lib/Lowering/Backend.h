#pragma once

#include "Lowering/Program.h"
#include "ingot/Compilation.h"

namespace ingot {

/// The compiler's half of a backend, for one compilation. `Device` is the runtime's half.
class Backend {
public:
  virtual ~Backend() = default;

  /// Chooses kernels and layouts for a function of primitives, and fuses it.
  virtual Program lower(Function function) const = 0;
  /// One kernel for each call.
  virtual std::vector<std::shared_ptr<const Kernel>> generate(const Program &program) const = 0;
};

} // namespace ingot
