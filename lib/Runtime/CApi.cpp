#include "ingot/Runtime.h"

#include "Runtime/BundleHost.h"
#include "Support/Errors.h"
#include "Tensor/Kinds.h"
#include "ingot/Threads.h"

#include <algorithm>
#include <list>
#include <mutex>

namespace ingot {
namespace {

thread_local std::optional<Error> lastError;

IngotStatus statusOf(ErrorCode code) {
  switch (code) {
  case ErrorCode::InvalidArgument:
    return INGOT_INVALID_ARGUMENT;
  case ErrorCode::InvalidFile:
    return INGOT_INVALID_FILE;
  case ErrorCode::Io:
    return INGOT_IO_ERROR;
  case ErrorCode::Unsupported:
    return INGOT_UNSUPPORTED;
  case ErrorCode::OutOfMemory:
    return INGOT_OUT_OF_MEMORY;
  case ErrorCode::UnknownNetwork:
    return INGOT_UNKNOWN_NETWORK;
  case ErrorCode::DuplicateNetwork:
    return INGOT_DUPLICATE_NETWORK;
  default: // The runtime has no graphs, and an IngotHost no deadlines and no limit to its queue.
    break;
  }
  return INGOT_INTERNAL_ERROR;
}

template <typename Work>
IngotStatus guarded(Work &&work) noexcept try {
  try {
    work();
    return INGOT_OK;
  } catch (...) {
    return statusOf(lastError.emplace(currentError()).code());
  }
} catch (const std::bad_alloc &) { // Not even the message had room.
  lastError.reset();
  return INGOT_OUT_OF_MEMORY;
}

template <typename T>
T *notNull(T *pointer, std::string_view what) {
  if (!pointer)
    fail(ErrorCode::InvalidArgument, "{} is null", what);
  return pointer;
}

/// A Signature, and the C structures that point into it.
class SignatureView {
public:
  explicit SignatureView(Signature signature)
      : signature_(std::move(signature)), inputs_(viewOf(signature_.inputs)),
        outputs_(viewOf(signature_.outputs)) {}
  SignatureView(const SignatureView &) = delete;
  SignatureView &operator=(const SignatureView &) = delete;

  const Signature &signature() const { return signature_; }
  IngotSignature view() const {
    return {inputs_.data(), inputs_.size(), outputs_.data(), outputs_.size()};
  }

private:
  std::vector<IngotPort> viewOf(const std::vector<Port> &ports) {
    std::vector<IngotPort> views;
    for (const auto &[name, type] : ports)
      views.push_back({name.c_str(), kinds_.emplace_back(toString(type.kind())).c_str(),
                       type.shape().data(), type.rank(), static_cast<size_t>(type.bytes())});
    return views;
  }

  Signature signature_;
  std::list<std::string> kinds_;
  std::vector<IngotPort> inputs_, outputs_;
};

template <typename Buffer>
std::map<std::string, Tensor> borrow(std::string_view role, const Buffer *buffers, size_t count,
                                     const std::vector<Port> &ports) {
  if (!buffers && count > 0)
    fail(ErrorCode::InvalidArgument, "the list of {}s is null", role);
  std::map<std::string, Tensor> tensors;
  for (const Buffer &buffer : std::span(buffers, count)) {
    if (!buffer.name)
      fail(ErrorCode::InvalidArgument, "an {}'s name is null", role);
    auto port = std::ranges::find(ports, buffer.name, &Port::name);
    if (port == ports.end())
      fail(ErrorCode::InvalidArgument, "there is no {} {}", role, quote(buffer.name));
    withContext(fmt::format("the {} {}", role, quote(buffer.name)), [&] {
      if (buffer.bytes != static_cast<size_t>(port->type.bytes()))
        fail(ErrorCode::InvalidArgument, "{} takes {} bytes, not {}", port->type,
             port->type.bytes(), buffer.bytes);
      // Kernels write only their results.
      if (!tensors.try_emplace(port->name, port->type, const_cast<void *>(buffer.data)).second)
        fail(ErrorCode::InvalidArgument, "is given twice");
    });
  }
  return tensors;
}

} // namespace
} // namespace ingot

using namespace ingot;

struct IngotHost {
  BundleHost bundles;

  /// Each distinct one that was asked for. They outlive their networks, which another thread may
  /// remove at any time.
  std::list<SignatureView> signatures;
  std::mutex signaturesMutex;
};

const char *ingotLastError() { return lastError ? lastError->what() : ""; }

IngotStatus ingotSetNumThreads(unsigned count) {
  return guarded([&] { setNumThreads(count); });
}

IngotStatus ingotCreateHost(IngotHost **host) {
  return guarded([&] {
    *notNull(host, "host") = nullptr;
    *host = new IngotHost;
  });
}

void ingotDestroyHost(IngotHost *host) { delete host; }

IngotStatus ingotAddBundle(IngotHost *host, const char *name, const char *folder,
                           unsigned replicas) {
  return guarded([&] {
    notNull(host, "host")->bundles.add(notNull(name, "name"), notNull(folder, "folder"), replicas);
  });
}

IngotStatus ingotRemoveNetwork(IngotHost *host, const char *name) {
  return guarded(
      [&] { notNull(host, "host")->bundles.managerOf(notNull(name, "name")).removeNetwork(name); });
}

IngotStatus ingotGetSignature(IngotHost *host, const char *name, IngotSignature *signature) {
  return guarded([&] {
    *notNull(signature, "signature") = {};
    Signature wanted =
        notNull(host, "host")->bundles.managerOf(notNull(name, "name")).signature(name);
    std::lock_guard lock(host->signaturesMutex);
    auto known = std::ranges::find(host->signatures, wanted, &SignatureView::signature);
    if (known == host->signatures.end())
      known = host->signatures.emplace(known, std::move(wanted));
    *signature = known->view();
  });
}

IngotStatus ingotRun(IngotHost *host, const char *name, const IngotInput *inputs, size_t inputCount,
                     const IngotOutput *outputs, size_t outputCount) {
  return guarded([&] {
    HostManager &manager = notNull(host, "host")->bundles.managerOf(notNull(name, "name"));
    Signature signature = manager.signature(name);
    ExecutionContext context;
    withContext("network " + quote(name), [&] {
      context.inputs = borrow("input", inputs, inputCount, signature.inputs);
      context.outputs = borrow("output", outputs, outputCount, signature.outputs);
    });
    manager.runNetworkBlocking(name, context);
  });
}
