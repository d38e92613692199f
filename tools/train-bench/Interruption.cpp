#include "TrainBench/Interruption.h"

#include "Common/Ranks.h"

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace ingot {
namespace {

std::atomic<int> noted = 0;

} // namespace

void postponeInterruption() {
  struct sigaction note{};
  note.sa_handler = [](int number) { noted = number; };
  note.sa_flags = SA_RESTART | SA_RESETHAND;
  for (int number : {SIGINT, SIGTERM})
    sigaction(number, &note, nullptr);
}

int interruption() { return static_cast<int>(mostOfRanks(noted)); }

void endBy(int signal) {
  std::fflush(stdout);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);
}

} // namespace ingot
