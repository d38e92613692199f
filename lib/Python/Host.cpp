#include "Host.h"

#include "Support/Errors.h"
#include "Support/Fork.h"
#include "Support/ThreadCount.h"

#include <glog/logging.h>
#include <unistd.h>

#include <optional>
#include <utility>

namespace ingot::python {
namespace {

/// Messages quote paths and files, which need not be UTF-8.
nb::object decode(const std::string &text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

/// Keeps messages until Python asks. Whoever logs must not wait for the GIL: a fork may hold it.
class WarningQueue final : public google::LogSink {
public:
  std::vector<std::string> take() {
    std::lock_guard lock(mutex_);
    return std::exchange(messages_, {});
  }

private:
  using LogSink::send;
  void send(google::LogSeverity severity, const char *, const char *, int,
            const google::LogMessageTime &, const char *message, size_t length) override {
    std::lock_guard lock(mutex_);
    if (severity >= google::GLOG_WARNING)
      messages_.emplace_back(message, length);
  }

  std::mutex mutex_;
  std::vector<std::string> messages_;
  ForkHandler forkHandler_{mutex_, [this] { messages_.clear(); }};
};

/// Never destroyed, since glog keeps its address.
WarningQueue &warnings() {
  static auto *queue = new WarningQueue();
  return *queue;
}

void divertLog() {
  if (!google::IsGoogleLoggingInitialized()) { // Otherwise its settings are another library's.
    google::InitGoogleLogging("ingot");
    for (google::LogSeverity severity = 0; severity < google::NUM_SEVERITIES; ++severity)
      google::SetLogDestination(severity, "");
    FLAGS_stderrthreshold = google::GLOG_FATAL;
  }
  google::AddLogSink(&warnings());
}

const char *exceptionName(ErrorCode code) {
  switch (code) {
  case ErrorCode::InvalidArgument:
    return "InvalidArgumentError";
  case ErrorCode::InvalidGraph:
    return "InvalidGraphError";
  case ErrorCode::InvalidFile:
    return "InvalidFileError";
  case ErrorCode::Io:
    return "FileAccessError";
  case ErrorCode::Unsupported:
    return "UnsupportedError";
  case ErrorCode::OutOfMemory:
    return "OutOfMemoryError";
  default:
    return "Error";
  }
}

void translate(const std::exception_ptr &exception, void *classes) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error &error) {
    nb::object type =
        nb::handle(static_cast<PyObject *>(classes)).attr(exceptionName(error.code()));
    PyErr_SetObject(type.ptr(), decode(error.what()).ptr());
  }
}

/// Python ends a daemon thread that wants the GIL during shutdown, by unwinding its stack. That
/// would release Python's objects without the GIL, so the thread stops here instead.
void retakeGil(PyThreadState *thread) {
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    while (true)
      pause();
  }
}

} // namespace

void joinInterpreter() {
  divertLog();
  nb::register_exception_translator(translate,
                                    nb::module_::import_("ingot._errors").release().ptr());
  nb::set_leak_warnings(false); // Daemon threads keep their models.
  if (Py_AtExit(endGuardedWork) != 0)
    throw nb::import_error("Python has no room for Ingot's exit handler");
}

void withoutGil(unsigned threads, FunctionRef<void()> work) {
  std::optional<Error> error;
  PyThreadState *thread = PyEval_SaveThread();
  {
    ForkGuard guard;
    try {
      ThreadCount count(threads);
      work();
    } catch (...) {
      error = currentError();
    }
  }
  retakeGil(thread);
  if (error)
    throw Error(*error);
}

nb::list takeWarnings() {
  nb::list messages;
  for (const std::string &message : warnings().take())
    messages.append(decode(message));
  return messages;
}

} // namespace ingot::python
