#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace ingot {

/// Shows progress on standard error, if that is a terminal, and erases itself when destroyed.
class ProgressBar {
public:
  ProgressBar(std::string label, int64_t total);
  ProgressBar(const ProgressBar &) = delete;
  ProgressBar &operator=(const ProgressBar &) = delete;
  ~ProgressBar() { erase(); }

  void advance(int64_t steps = 1);

  /// Makes room for a line of output. The next step draws the bar again.
  void erase();

private:
  void draw();

  std::string label_;
  int64_t total_;
  int64_t done_ = 0;
  bool visible_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace ingot
