// Ingot as a guest in Python's process: the GIL, exceptions, logging and exit.
#pragma once

#include "Support/FunctionRef.h"

#include <nanobind/nanobind.h>

namespace ingot::python {

namespace nb = nanobind;

/// For the import of the module.
void joinInterpreter();

/// Runs `work`, which must not touch Python, on `threads` threads and with the GIL released.
void withoutGil(unsigned threads, FunctionRef<void()> work);

/// What Ingot has logged since the last call.
nb::list takeWarnings();

} // namespace ingot::python
