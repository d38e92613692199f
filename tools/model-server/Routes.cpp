#include "ModelServer/Routes.h"

#include "ModelServer/Metrics.h"
#include "ModelServer/RequestJson.h"
#include "Support/Errors.h"

#include <llvm/ADT/StringExtras.h>

namespace ingot::server {
namespace {

constexpr int64_t mostRepositoryRequests = 64;

std::string percentDecoded(llvm::StringRef text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '%') {
      decoded += text[i];
    } else if (uint8_t byte = 0;
               i + 2 < text.size() && llvm::tryGetHexFromNibbles(text[i + 1], text[i + 2], byte)) {
      decoded += static_cast<char>(byte);
      i += 2;
    } else {
      fail(ErrorCode::InvalidArgument, "the URL has a % without two hexadecimal digits");
    }
  }
  return decoded;
}

std::vector<std::string> pathOf(llvm::StringRef target) {
  std::vector<std::string> path;
  for (llvm::StringRef segment : llvm::split(target.split('?').first.trim('/'), '/'))
    path.push_back(percentDecoded(segment));
  if (llvm::is_contained(path, ".."))
    fail(ErrorCode::InvalidArgument, "neither a URL nor a model's name may leave its folder by ..");
  return path;
}

[[noreturn]] void failNoRoute(const RequestHead &head, const std::vector<std::string> &path) {
  static const std::map<std::string, std::string> extensions = {
      {"cudasharedmemory", "cuda_shared_memory"},
      {"systemsharedmemory", "system_shared_memory"},
      {"generate", "generate"},
      {"generate_stream", "generate"},
      {"logging", "logging"},
      {"stats", "statistics"},
      {"trace", "trace"}};
  for (const std::string &segment : path)
    if (extensions.contains(segment))
      throw HttpError(Status::NotFound,
                      fmt::format("the extension {} is not supported", extensions.at(segment)));
  throw HttpError(Status::NotFound, "there is no route " + quote(head.target));
}

Action answer(const Response &response) {
  return [response](const ExchangePtr &exchange) { exchange->respond(response); };
}

Response jsonResponse(const Json &json) { return {Status::Ok, jsonText(json, -1)}; }

/// HEAD is a GET whose response loses its body.
Action only(std::string_view method, const RequestHead &head, FunctionRef<Action()> choose) {
  if (head.method == method || (head.method == "HEAD" && method == "GET"))
    return choose();
  Response response = errorResponse(
      Status::MethodNotAllowed, fmt::format("this route takes {}, not {}", method, head.method));
  response.headers["Allow"] = method == "GET" ? "GET, HEAD" : method;
  return answer(response);
}

Action get(const RequestHead &head, FunctionRef<Json()> describe) {
  return only("GET", head, [&] { return answer(jsonResponse(describe())); });
}

void requireUncompressed(const RequestHead &head) {
  auto encoding = head.headers.find("content-encoding");
  if (encoding != head.headers.end() && encoding->second != "identity")
    throw HttpError(
        Status::UnsupportedMediaType,
        fmt::format("the Content-Encoding {} is not supported", quote(encoding->second)));
}

std::optional<size_t> jsonBytesOf(const RequestHead &head) {
  auto header = head.headers.find("inference-header-content-length");
  if (header == head.headers.end())
    return std::nullopt;
  size_t bytes = 0;
  if (!llvm::to_integer(header->second, bytes, 10) || bytes == 0)
    fail(ErrorCode::InvalidArgument,
         "Inference-Header-Content-Length must be a whole number from 1, not {}",
         quote(header->second));
  return bytes;
}

Json serverMetadata() {
  return {{"name", "ingot"},
          {"version", version()},
          {"extensions",
           {"binary_tensor_data", "model_configuration", "model_repository", "schedule_policy"}}};
}

Json indexOf(const Repository &repository, bool onlyReady) {
  Json list = Json::array();
  for (const Repository::Item &item : repository.index()) {
    if (onlyReady && !item.isReady)
      continue;
    Json &entry = list.emplace_back(Json{{"name", item.name}});
    if (!item.version.empty())
      entry["version"] = item.version;
    entry["state"] = item.isReady ? "READY" : "UNAVAILABLE";
    entry["reason"] = item.reason;
  }
  return list;
}

} // namespace

Routes::Routes(const HttpServer &http, Networks &networks, Repository &repository)
    : http_(http), networks_(networks), repository_(repository), inference_(networks),
      repositoryRequests_(mostRepositoryRequests), loader_(llvm::hardware_concurrency(1)),
      indexer_(llvm::hardware_concurrency(1)) {}

Action Routes::route(const RequestHead &head) {
  requireUncompressed(head);
  Path path = pathOf(head.target);
  if (path.size() >= 3 && path[0] == "v2" && path[1] == "models")
    return routeModel(head, path);
  if (path.size() >= 3 && path[0] == "v2" && path[1] == "repository")
    return routeRepository(head, path);
  if (path == Path{"v2"})
    return get(head, [] { return serverMetadata(); });
  if (path == Path{"v2", "health", "live"} || path == Path{"v2", "health", "ready"})
    return get(head, [&] { return Json{{path[2], true}}; });
  if (path == Path{"metrics"})
    return only("GET", head, [&] { return answer(metricsOf(networks_, http_.statistics())); });
  failNoRoute(head, path);
}

Action Routes::routeModel(const RequestHead &head, const Path &path) {
  const std::string &name = path[2];
  std::optional<std::string> version;
  if (path.size() >= 5 && path[3] == "versions")
    version = path[4];
  Path rest(path.begin() + (version ? 5 : 3), path.end());

  auto model = [&] { return repository_.find(name, version); };
  if (rest == Path{"infer"})
    return only("POST", head, [&] { return routeInference(head, name, version); });
  if (rest == Path{"ready"})
    return get(head, [&] { return Json{{"name", model()->info().name}, {"ready", true}}; });
  if (rest == Path{"config"})
    return get(head, [&] { return configOf(model()->info()); });
  // Triton has the statistics of all models at /v2/models/stats.
  if (rest.empty() && (name != "stats" || !repository_.servedVersions(name).empty()))
    return get(head, [&] { return metadataOf(model()->info(), repository_.servedVersions(name)); });
  failNoRoute(head, path);
}

/// A request takes its place in the queue only once its body is there: a stalled one holds none.
Action Routes::routeInference(const RequestHead &head, const std::string &name,
                              const std::optional<std::string> &version) {
  inference_.requireRoom(*repository_.find(name, version));
  return [this, name, version, jsonBytes = jsonBytesOf(head)](const ExchangePtr &exchange) {
    inference_.start(repository_.find(name, version), exchange, jsonBytes);
  };
}

Action Routes::routeRepository(const RequestHead &head, const Path &path) {
  std::function<Response(const Json &)> work;
  bool namesModel = path.size() == 5 && path[2] == "models";
  if (path.size() == 3 && path[2] == "index")
    work = [this](const Json &request) {
      const Json *onlyReady = findBool(request, "ready");
      return jsonResponse(indexOf(repository_, onlyReady && onlyReady->get<bool>()));
    };
  else if (namesModel && path[4] == "load")
    work = [this, name = path[3]](const Json &request) {
      parametersOf(request, {});
      repository_.load(name);
      return Response();
    };
  else if (namesModel && path[4] == "unload")
    work = [this, name = path[3]](const Json &request) {
      parametersOf(request, {"unload_dependents"}); // No model has any.
      repository_.unload(name);
      return Response();
    };
  else
    failNoRoute(head, path);
  return only("POST", head, [&] { return offload(namesModel ? loader_ : indexer_, work); });
}

Action Routes::offload(llvm::ThreadPoolInterface &threads,
                       std::function<Response(const Json &)> work) {
  return [this, &threads, work = std::move(work)](const ExchangePtr &exchange) {
    auto place = std::make_shared<Quota::Share>(repositoryRequests_);
    if (!place->tryAdd(1))
      fail(ErrorCode::RequestRefused, "too many requests wait for the repository");
    threads.async([work, exchange, place] {
      try {
        std::string_view body = exchange->body;
        exchange->respond(work(RequestJson(body.empty() ? "{}" : body).root()));
      } catch (...) {
        exchange->respond(currentErrorResponse());
      }
    });
  };
}

} // namespace ingot::server
