// What the ranks of a job tell each other. All make the same calls; without MPI there is one.
#pragma once

namespace ingot {

double sumOverRanks(double number);
double mostOfRanks(double number);

} // namespace ingot
