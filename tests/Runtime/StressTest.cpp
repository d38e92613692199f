// Everything at once. INGOT_STRESS_REQUESTS sets the size; .ci/races runs it under ThreadSanitizer.
#include "SumNetworks.h"

#include <gmock/gmock.h>

#include <random>

namespace ingot {
namespace {

using namespace std::chrono_literals;
using enum ErrorCode;

constexpr int requesters = 8;
constexpr int requestsPerHost = 5000;
/// A network adds a multiple of this that tells its name, to an input that is smaller.
constexpr int offsetStep = 10 * requestsPerHost;
/// The operator may remove the last one. It only replaces the others.
const std::array<std::string, 4> names = {"whole", "batched", "split", "fleeting"};

using Generator = std::minstd_rand;

/// One host, from its start until it is shut down under load.
class Storm {
public:
  explicit Storm(unsigned seed)
      : seed_(seed), scheduler_({.maxActiveRequests = 2 + seed % 7,
                                 .maxQueueSize = 32,
                                 .executorThreads = seed % 3 == 0 ? 1 + seed % 4 : 0},
                                devices_) {
    for (unsigned id = 0; id < 3; ++id)
      devices_.push_back(makeDevice({.deviceID = id}));
    for (size_t kind = 0; kind < names.size(); ++kind)
      add(kind);
  }

  void run() {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < requesters; ++thread)
      threads.emplace_back([this, thread] { request(Generator(seed_ * 100 + thread + 1)); });
    operate(Generator(seed_ + 1));
    threads.clear();
    scheduler_.clear();
    for (const auto &device : devices_)
      EXPECT_EQ(device->usedBytes(), 0);
    for (int value = 0; value < requestsPerHost; ++value)
      ASSERT_EQ(answers_[value], 1) << "request " << value;
  }

  /// By the error's code, or -1.
  static inline std::map<int, int64_t> outcomes;

private:
  void add(size_t kind) {
    int offset = offsetStep * static_cast<int>(kind);
    CompilationContext context{.saturateHost = true, .replicationCount = 2};
    if (names[kind] == "batched")
      context.batching = {5, 50us};
    addTo(scheduler_,
          names[kind] == "split" ? splitSum(names[kind], offset, devices_)
                                 : wholeSum(names[kind], offset, devices_, context),
          true);
  }

  void operate(Generator random) {
    while (next_ < requestsPerHost * 19 / 20) {
      size_t device = random() % devices_.size();
      bool failsDevice = random() % 4 == 0;
      scheduler_.setDeviceFailed(device, failsDevice);
      std::this_thread::sleep_for(100us);
      scheduler_.setDeviceFailed(device, false);
      if (size_t kind = random() % (names.size() + 1); kind < names.size())
        add(kind);
      else if (scheduler_.contains("fleeting"))
        scheduler_.remove("fleeting");
      scheduler_.statistics();
    }
    scheduler_.shutDown();
  }

  void check(int value, size_t kind, const std::optional<Error> &error,
             const ExecutionContext &context) {
    ++answers_[value];
    EXPECT_EQ(context.inputs.at("x").elements<int>()[0], value);
    if (error) {
      EXPECT_THAT(error->code(),
                  testing::AnyOf(RequestRefused, Cancelled, DeadlineExceeded, DeviceFailed,
                                 names[kind] == "fleeting" ? UnknownNetwork : Cancelled));
    } else {
      EXPECT_EQ(context.outputs.at("y").elements<int>()[0],
                value * (names[kind] == "split" ? 2 : 1) + offsetStep * static_cast<int>(kind));
    }
    static std::mutex mutex;
    std::lock_guard lock(mutex);
    ++outcomes[error ? static_cast<int>(error->code()) : -1];
  }

  static std::unique_ptr<ExecutionContext> contextFor(int value) {
    auto context = std::make_unique<ExecutionContext>();
    context->inputs["x"] = Tensor::fromValues(number, {static_cast<double>(value)});
    if (value % 7 == 0)
      context->deadline = std::chrono::steady_clock::now() + value % 300 * 1us;
    return context;
  }

  /// Some callbacks submit the next request.
  RunId submit(int value, size_t kind) {
    auto callback = [=, this](RunId, const std::optional<Error> &error, auto context) {
      check(value, kind, error, *context);
      if (int following = !error && value % 5 == 0 ? next_++ : requestsPerHost;
          following < requestsPerHost)
        submit(following, kind);
    };
    return scheduler_.submit(names[kind], contextFor(value), callback, value % 3);
  }

  void request(Generator random) {
    for (int value = next_++; value < requestsPerHost; value = next_++) {
      size_t kind = random() % names.size();
      if (random() % 4 != 0) {
        RunId id = submit(value, kind);
        if (random() % 8 == 0)
          scheduler_.cancel(id - random() % 3);
        continue;
      }
      auto context = contextFor(value);
      try {
        scheduler_.runBlocking(names[kind], *context, value % 3);
        check(value, kind, std::nullopt, *context);
      } catch (const Error &error) {
        check(value, kind, error, *context);
      }
    }
  }

  unsigned seed_;
  std::atomic<int> next_ = 0;
  std::vector<std::atomic<int>> answers_ = std::vector<std::atomic<int>>(requestsPerHost);
  Devices devices_;
  Scheduler scheduler_;
};

TEST(Stress, EveryRequestEndsOnceWithItsOwnAnswer) {
  const char *wanted = std::getenv("INGOT_STRESS_REQUESTS");
  int64_t requests = wanted ? std::stoll(wanted) : 100'000;
  for (unsigned seed = 0; seed < requests / requestsPerHost && !HasFailure(); ++seed)
    Storm(seed).run();
  for (ErrorCode code : {RequestRefused, Cancelled, DeadlineExceeded, DeviceFailed, UnknownNetwork})
    EXPECT_GT(Storm::outcomes[static_cast<int>(code)], 0) << "code " << static_cast<int>(code);
  EXPECT_GT(Storm::outcomes[-1], requests / 10);
  std::cout << Storm::outcomes[-1] << " of " << requests << " requests succeeded\n";
}

} // namespace
} // namespace ingot
