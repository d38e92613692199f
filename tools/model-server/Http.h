// Requests and responses, free of the HTTP library's headers.
#pragma once

#include "ModelServer/Quota.h"

#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string>

namespace ingot::server {

enum class Status {
  Ok = 200,
  BadRequest = 400,
  NotFound = 404,
  MethodNotAllowed = 405,
  RequestTimeout = 408,
  ContentTooLarge = 413,
  UnsupportedMediaType = 415,
  HeadersTooLarge = 431,
  InternalError = 500,
  Unavailable = 503,
  GatewayTimeout = 504,
};

/// For a status that no ErrorCode stands for.
struct HttpError : std::runtime_error {
  HttpError(Status status, const std::string &message) : runtime_error(message), status(status) {}

  Status status;
};

using Headers = std::map<std::string, std::string>;

struct RequestHead {
  std::string method;
  std::string target;
  /// The names are in lower case.
  Headers headers;
};

struct Response {
  Status status = Status::Ok;
  std::string body;
  Headers headers = {{"Content-Type", "application/json"}};
};

/// The protocol's error object.
Response errorResponse(Status status, const std::string &message);
/// The same, for the exception being handled.
Response currentErrorResponse();

/// A request that has arrived whole, and the way back to its client. Any thread may answer.
class Exchange {
public:
  Exchange(const Quota &quota, std::function<void(Response)> send)
      : memory(quota), send_(std::move(send)) {}

  /// Counts more memory as this request's. Throws if the server cannot spare it.
  void reserve(int64_t bytes);
  void respond(Response response) { send_(std::move(response)); }

  /// Says that the client has gone.
  void abandon();
  bool isAbandoned() const;
  /// Calls `action` at once if the client has gone already.
  void whenAbandoned(std::function<void()> action);

  std::string body;
  Quota::Share memory;
  const std::chrono::steady_clock::time_point arrival = std::chrono::steady_clock::now();

private:
  std::function<void(Response)> send_;
  mutable std::mutex mutex_;
  bool isAbandoned_ = false;
  std::function<void()> onAbandon_;
};

using ExchangePtr = std::shared_ptr<Exchange>;

/// Takes a request once its body is there. What it throws becomes the response.
using Action = std::function<void(const ExchangePtr &)>;
/// Chooses the action before the body is read, or refuses the request by throwing.
using Router = std::function<Action(const RequestHead &)>;

} // namespace ingot::server
