#include "ModelServer/Http.h"

#include "Common/Tool.h"
#include "Support/Errors.h"
#include "Support/Memory.h"

#include <nlohmann/json.hpp>

namespace ingot::server {
namespace {

Status statusOf(ErrorCode code) {
  switch (code) {
  case ErrorCode::UnknownNetwork:
    return Status::NotFound;
  case ErrorCode::OutOfMemory:
  case ErrorCode::RequestRefused:
  case ErrorCode::Cancelled:
  case ErrorCode::DeviceFailed:
    return Status::Unavailable;
  case ErrorCode::DeadlineExceeded:
    return Status::GatewayTimeout;
  case ErrorCode::Io:
  case ErrorCode::Internal:
    return Status::InternalError;
  default:
    return Status::BadRequest;
  }
}

} // namespace

Response errorResponse(Status status, const std::string &message) {
  return {status, jsonText({{"error", message}}, -1)};
}

Response currentErrorResponse() {
  try {
    throw;
  } catch (const HttpError &error) {
    return errorResponse(error.status, error.what());
  } catch (...) {
    Error error = currentError();
    return errorResponse(statusOf(error.code()), error.what());
  }
}

void Exchange::reserve(int64_t bytes) {
  if (bytes > memory.limit() - memory.amount())
    throw HttpError(Status::ContentTooLarge,
                    fmt::format("the request needs more than the {} that all requests may hold "
                                "together (-max-request-memory)",
                                formatBytes(memory.limit())));
  if (!memory.tryAdd(bytes))
    fail(ErrorCode::RequestRefused, "other requests hold too much memory (-max-request-memory)");
}

void Exchange::abandon() {
  std::unique_lock lock(mutex_);
  isAbandoned_ = true;
  std::function<void()> action = std::exchange(onAbandon_, nullptr);
  lock.unlock();
  if (action)
    action();
}

bool Exchange::isAbandoned() const {
  std::lock_guard lock(mutex_);
  return isAbandoned_;
}

void Exchange::whenAbandoned(std::function<void()> action) {
  std::unique_lock lock(mutex_);
  onAbandon_ = std::move(action);
  bool hasGone = isAbandoned_;
  lock.unlock();
  if (hasGone)
    abandon();
}

} // namespace ingot::server
