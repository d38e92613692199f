#include "Support/ProgressBar.h"

#include <fmt/core.h>
#include <unistd.h>

namespace ingot {

ProgressBar::ProgressBar(std::string label, int64_t total)
    : label_(std::move(label)), total_(total) {
  draw();
}

void ProgressBar::advance(int64_t steps) {
  done_ += steps;
  draw();
}

void ProgressBar::erase() {
  if (visible_)
    std::fputs("\r\x1b[K", stderr);
  visible_ = false;
}

void ProgressBar::draw() {
  if (total_ < 2 || !isatty(STDERR_FILENO))
    return;
  constexpr int64_t width = 30;
  std::string remaining;
  if (done_ > 0) {
    auto left = (std::chrono::steady_clock::now() - start_) / done_ * (total_ - done_);
    remaining = fmt::format(", {} s left", std::chrono::ceil<std::chrono::seconds>(left).count());
  }
  fmt::print(stderr, "\r{} [{:<{}}] {}/{}{}\x1b[K", label_,
             std::string(done_ * width / total_, '#'), width, done_, total_, remaining);
  visible_ = true;
}

} // namespace ingot
