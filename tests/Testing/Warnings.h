#pragma once

#include <glog/logging.h>

#include <string>
#include <vector>

namespace ingot {

/// Collects the warnings that are logged while it lives.
class Warnings final : google::LogSink {
public:
  Warnings() { google::AddLogSink(this); }
  ~Warnings() override { google::RemoveLogSink(this); }

  std::vector<std::string> lines;

private:
  void send(google::LogSeverity severity, const char *, const char *, int,
            const google::LogMessageTime &, const char *message, size_t length) override {
    if (severity == google::GLOG_WARNING)
      lines.emplace_back(message, length);
  }
};

} // namespace ingot
