// What every tool does the same way: its start, its errors and its output.
#pragma once

#include "Support/FunctionRef.h"

#include <nlohmann/json_fwd.hpp>

#include <chrono>
#include <string_view>
#include <vector>

namespace ingot {

using Json = nlohmann::ordered_json;
using Clock = std::chrono::steady_clock;

std::string_view version();

/// Parses the flags and runs `body`, which says whether all went well. Returns the exit status: an
/// error becomes one line on standard error and the status 1.
int runTool(int argc, char **argv, const char *overview, FunctionRef<bool()> body);

void printError(std::string_view message);

/// Bytes that are not UTF-8, as in some file names, become U+FFFD.
std::string jsonText(const Json &json, int indent = 2);

double toMilliseconds(Clock::duration duration);

/// The smallest of `samples` that `percent` of them do not exceed. There is at least one.
double percentile(std::vector<double> samples, int percent);

/// The keys min, p50, p90 and p99.
Json latencySummary(const std::vector<double> &milliseconds);

} // namespace ingot
