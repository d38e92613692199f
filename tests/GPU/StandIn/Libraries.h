// What the stand-in driver does for the stand-ins of libraries.
#pragma once

#include "Support/FunctionRef.h"

#include <functional>
#include <string_view>

namespace ingot::standin {

/// Whether a call has its effect, even if it is made to fail.
enum class OnFailure : bool { DoesNothing, StillActs };

/// Runs `body` with the driver's lock, as a call that is counted and can be made to fail. Returns
/// that failure, or the result of a Refusal. The functions below are for such a body.
int call(std::string_view symbol, FunctionRef<void()> body,
         OnFailure onFailure = OnFailure::DoesNothing);

int currentGpu();
/// Refuses bytes that are not within an allocation on the current GPU.
void requireOnDevice(const void *data, size_t bytes);

/// Queues work that holds up its stream until `attempt` returns true. It must be ordered after the
/// GPU's previous collective.
void pushCollective(void *stream, std::function<bool(bool isInGraph)> attempt);
bool hasGraphWithCollectives(int gpu);

} // namespace ingot::standin
