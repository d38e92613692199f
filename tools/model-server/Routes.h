#pragma once

#include "ModelServer/HttpServer.h"
#include "ModelServer/Inference.h"
#include "ModelServer/Repository.h"

namespace ingot::server {

/// Says what each URL does.
class Routes {
public:
  Routes(const HttpServer &http, Networks &networks, Repository &repository);

  Action route(const RequestHead &head);

private:
  /// The decoded segments of a URL's path.
  using Path = std::vector<std::string>;

  Action routeModel(const RequestHead &head, const Path &path);
  Action routeInference(const RequestHead &head, const std::string &name,
                        const std::optional<std::string> &version);
  Action routeRepository(const RequestHead &head, const Path &path);
  /// Has one of `threads` work out the response from the request's JSON.
  Action offload(llvm::ThreadPoolInterface &threads, std::function<Response(const Json &)> work);

  const HttpServer &http_;
  Networks &networks_;
  Repository &repository_;
  Inference inference_;
  Quota repositoryRequests_;
  /// The index does not wait for a model to load.
  llvm::DefaultThreadPool loader_, indexer_;
};

} // namespace ingot::server
