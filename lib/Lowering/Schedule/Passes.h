// What happens to a schedule, in this order.
#pragma once

#include "Lowering/Schedule/Schedule.h"

namespace ingot {

/// Lets every reader of a variable's old value run before the writer of its new one, or else has
/// that write a temporary, which is then copied. It also moves calls where they need less memory,
/// and puts off those that would wait for the background. Collectives keep their order.
void order(Schedule &schedule);

/// Drops values between two uses and repeats their calls, the cheapest for the memory first, until
/// the live bytes are within `limit`. It stops short where swapping over `link` is better.
void recompute(Schedule &schedule, int64_t limit, const SwapLink &link);

/// Swaps out what is not needed for long, until the live bytes are within `limit` or nothing that a
/// step does not take is left.
void swapOut(Schedule &schedule, int64_t limit, const SwapLink &link);
/// Leaves nothing on the device between two calls. No schedule needs less.
void swapOutEverything(Schedule &schedule);

/// Starts transfers early and awaits them late, as far as the live bytes stay within `limit`.
void overlap(Schedule &schedule, int64_t limit, const SwapLink &link);

/// Lets temporaries lie in the largest output until that is written, if it lowers the live bytes.
void borrowOutput(Schedule &schedule);

/// Places the temporaries, and what is swapped, in one area each.
void assignOffsets(Schedule &schedule);

} // namespace ingot
