#include "Runtime/MpiJob.h"

#include "Runtime/MpiChannel.h"
#include "Support/AsText.h"
#include "Support/Errors.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace ingot::mpi {
namespace {

/// Fills in the strings of the other ranks, which have their lengths already.
void share(std::vector<std::string> &all) {
  Channel &world = Channel::world();
  std::vector<Channel::Traffic> traffic;
  traffic.reserve(all.size());
  for (std::string &theirs : all)
    traffic.push_back({{std::as_bytes(std::span(all[world.self()]))},
                       {std::as_writable_bytes(std::span(theirs))}});
  world.swap(traffic, true);
}

int numberFromLauncher(const char *variable, int otherwise) {
  const char *text = std::getenv(variable);
  return text ? static_cast<int>(std::strtol(text, nullptr, 10)) : otherwise;
}

} // namespace

bool wasLaunched() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") || std::getenv("PMIX_RANK"))
    return true;
  // Each of its processes would run the whole job alone, and write the same files.
  if (const char *ranks = std::getenv("PMI_SIZE"); ranks && std::string_view(ranks) != "1")
    fail(ErrorCode::Unsupported,
         "this job needs Open MPI's mpirun, and another launcher started it");
  return false;
}

int rank() { return wasLaunched() ? static_cast<int>(Channel::world().self()) : 0; }

int size() { return wasLaunched() ? static_cast<int>(Channel::world().size()) : 1; }

int localRank() { return numberFromLauncher("OMPI_COMM_WORLD_LOCAL_RANK", rank()); }

int localSize() { return std::max(1, numberFromLauncher("OMPI_COMM_WORLD_LOCAL_SIZE", 1)); }

std::vector<std::string> allGather(std::string_view bytes) {
  if (!wasLaunched())
    return {std::string(bytes)};
  uint64_t length = bytes.size();
  std::vector all(size(), std::string(asText(std::span(&length, 1))));
  share(all);
  for (std::string &theirs : all) {
    std::memcpy(&length, theirs.data(), sizeof length);
    theirs.resize(length);
  }
  all[rank()] = bytes;
  share(all);
  return all;
}

std::vector<double> allGather(std::span<const double> numbers) {
  std::string joined;
  for (const std::string &bytes : allGather(asText(numbers)))
    joined += bytes;
  std::vector<double> all(joined.size() / sizeof(double));
  std::ranges::copy(joined, reinterpret_cast<char *>(all.data()));
  return all;
}

void barrier() { allGather(std::string_view()); }

bool shouldReport(std::string_view message) noexcept {
  try {
    if (size() == 1)
      return true;
    std::vector<std::string> heard = Channel::announce(message, std::chrono::seconds(2));
    return std::count(heard.begin(), heard.begin() + rank(), message) == 0;
  } catch (const std::exception &) { // The message may be that MPI does not load.
    return true;
  }
}

} // namespace ingot::mpi
