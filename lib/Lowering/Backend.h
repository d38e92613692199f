#pragma once

#include "Lowering/Program.h"
#include "ingot/Compilation.h"

namespace ingot {

/// The compiler's half of a backend, for one compilation. `Device` is the runtime's half.
class Backend {
public:
  using Kernels = std::vector<std::shared_ptr<const Kernel>>;
  struct Code {
    /// One for each call.
    Kernels kernels;
    /// What `restore` makes them from. Empty if they cannot outlive this process.
    std::string saved;
  };

  virtual ~Backend() = default;

  /// Whether it has a kernel for this primitive.
  virtual bool canRun(const Node & /*node*/) const { return true; }

  /// Chooses kernels and layouts for a function of primitives, and fuses it. The program tells what
  /// that costs: it has the packed weights, the size of the temporaries and each call's time.
  virtual Program lower(Function function) const = 0;
  /// The same, without the methods that spend larger weights to save time.
  virtual Program lowerCompactly(Function function) const { return lower(std::move(function)); }
  virtual Code generate(const Program &program) const = 0;
  /// The device memory that its kernels will need beside the program's buffers.
  virtual int64_t scratchBytes(const Program & /*program*/) const { return 0; }

  /// The settings and the hardware that its results depend on. Empty if it never saves its code.
  virtual std::string identity() const { return {}; }
  virtual Kernels restore(std::string_view /*saved*/) const { return {}; }
};

} // namespace ingot
