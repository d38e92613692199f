// SIGINT and SIGTERM, which let the step finish and a checkpoint be written.
#pragma once

namespace ingot {

/// From now on, such a signal is only noted. A second one ends the process at once.
void postponeInterruption();

/// The signal that any rank has noted, or 0. All ranks call it together.
int interruption();

/// Ends the process as the signal would have.
[[noreturn]] void endBy(int signal);

} // namespace ingot
