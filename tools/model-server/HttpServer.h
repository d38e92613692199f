#pragma once

#include "ModelServer/Http.h"

namespace ingot::server {

struct HttpConfig {
  std::string address;
  uint16_t port = 0;
  int64_t maxBodyBytes = 0;
  /// For the bodies, tensors and responses of all requests together.
  int64_t memoryBytes = 0;
  size_t maxConnections = 0;
  /// For each of these: sending the headers, sending the body, and taking the response.
  std::chrono::milliseconds timeout{};
};

struct HttpStatistics {
  std::map<Status, uint64_t> responses;
  size_t connections = 0;
  int64_t requestBytes = 0;
};

/// Serves all connections on one thread, which never waits for any of them.
class HttpServer {
public:
  /// Takes the port, and SIGTERM and SIGINT.
  explicit HttpServer(const HttpConfig &config);
  HttpServer(const HttpServer &) = delete;
  HttpServer &operator=(const HttpServer &) = delete;
  ~HttpServer();

  /// Such as "http://127.0.0.1:8000".
  std::string url() const;
  /// Returns after a signal, when the requests that had been accepted have their answers. The
  /// router and its actions run on this thread, and must be quick.
  void run(Router router);
  /// For the thread that runs the server.
  HttpStatistics statistics() const;

private:
  class Connection;
  class Listener;
  std::unique_ptr<Listener> listener_;
};

} // namespace ingot::server
