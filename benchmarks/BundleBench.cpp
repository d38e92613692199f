#include "Bundle/Bundle.h"
#include "Common/Flags.h"
#include "Common/Tool.h"
#include "ModelRunner/Inputs.h"
#include "Runtime/SharedLibrary.h"
#include "Support/Files.h"
#include "Support/Memory.h"
#include "Support/ThreadPool.h"
#include "ingot/Threads.h"

#include <glog/logging.h>
#include <sys/mman.h>

#include <cstring>
#include <fstream>

namespace ingot {
namespace {

constexpr const char *overview = R"(Times a bundle against the JIT in turns, and times its start.

Example:
  bundle-bench -model=resnet50 -emit-bundle=/tmp/bundle -num-threads=2
)";

Flag<std::string> folder("emit-bundle", "The folder to write the bundle to");
Flag<bool> compact("compact-weights", "Leave out of the bundle the methods with larger weights");
Flag<int> rounds("rounds", "Turns that each takes (default 100)", cl::init(100));

using TaskBody = void (*)(void *job, size_t index, size_t worker);
using Area = std::shared_ptr<const void>;

void parallelForOnPool(void *, size_t count, TaskBody body, void *job) {
  std::atomic<size_t> workers = 0;
  ThreadPool::global()->shareTasks(static_cast<int64_t>(count), [&](ThreadPool::Tasks &tasks) {
    size_t worker = workers++;
    while (std::optional<Task> task = tasks.next())
      body(job, task->index, worker);
  });
}

Area onOrdinaryPages(int64_t bytes) {
  void *pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  PCHECK(pages != MAP_FAILED);
  return {pages, [bytes](void *start) { munmap(start, bytes); }};
}

/// How a C program might get its memory.
enum class Loading : uint8_t { Read, ReadOntoHugePages, Mapped };

/// Calls the bundle's own entries, as a C program does.
class Program {
public:
  Program(const Bundle &bundle, const NamedTensors &inputs, const Function &function,
          Loading loading)
      : library_(bundle.files.at("net.so")) {
    auto allocate = [&](int64_t bytes) {
      return loading == Loading::Read ? onOrdinaryPages(bytes) : allocateZeroed(bytes);
    };
    std::string path = *folder + "/net.weights.bin";
    constants_ =
        loading == Loading::Mapped ? mapFile(path).owner : allocate(bundle.sizes.constants);
    if (loading != Loading::Mapped)
      std::ifstream(path).read(bytesOf(constants_), bundle.sizes.constants);
    mutables_ = allocate(bundle.sizes.mutables);
    activations_ = allocate(bundle.sizes.activations);
    scratch_ = allocate(bundle.sizes.scratch * numThreads());
    const Tensor &first = inputs.at(function.inputs()[0].name);
    std::memcpy(bytesOf(mutables_), first.data(), first.type().bytes());
  }

  void run() const {
    using Entry = int(char *, char *, char *, decltype(parallelForOnPool), void *, char *, size_t);
    auto *entry = reinterpret_cast<Entry *>(const_cast<void *>(library_.symbol("net_parallel")));
    CHECK_EQ(entry(bytesOf(constants_), bytesOf(mutables_), bytesOf(activations_),
                   parallelForOnPool, nullptr, bytesOf(scratch_), numThreads()),
             0);
  }

private:
  static char *bytesOf(const Area &area) {
    return static_cast<char *>(const_cast<void *>(area.get()));
  }

  SharedLibrary library_;
  Area constants_, mutables_, activations_, scratch_;
};

struct Contender {
  std::string name;
  /// Loads the network anew, and returns what runs it.
  std::function<std::function<void()>()> start;
  std::function<void()> run;
  std::vector<double> startsMs, runsMs, ratios;
};

double millisecondsOf(FunctionRef<void()> work) {
  auto start = Clock::now();
  work();
  return toMilliseconds(Clock::now() - start);
}

/// The first is the JIT.
void compare(std::vector<Contender> &contenders) {
  constexpr int starts = 7;
  for (Contender &contender : std::span(contenders).subspan(1))
    for (int count = 0; count < starts; ++count) {
      contender.run = nullptr;
      contender.startsMs.push_back(millisecondsOf([&] { (contender.run = contender.start())(); }));
    }
  contenders[0].run = contenders[0].start();
  for (int round = 0; round < rounds.within(1, 1'000'000); ++round)
    for (Contender &contender : contenders) {
      contender.runsMs.push_back(millisecondsOf(contender.run));
      contender.ratios.push_back(contender.runsMs.back() / contenders[0].runsMs.back());
    }
  fmt::print("| how it runs | ms | over the JIT | its start adds, ms |\n|---|---|---|---|\n");
  for (const Contender &contender : contenders) {
    double usual = percentile(contender.runsMs, 50);
    fmt::print("| {} | {:.1f} | {:.3f} | {} |\n", contender.name, usual,
               percentile(contender.ratios, 50),
               contender.startsMs.empty()
                   ? ""
                   : fmt::format("{:.0f}", percentile(contender.startsMs, 50) - usual));
  }
}

bool run() {
  ModelOptions options = readSharedFlags();
  requireFlags(!options.model.empty() && !folder.empty(), "-model and -emit-bundle are required");
  options.context.precisionConfig.floatKind = options.floatKind(false);
  Function function = Model(options.model, options.weights, options.ports).buildFor("net", {});
  requireFlags(function.inputs().size() == 1, "the model must have one input");
  ExecutionContext request{.inputs = completeInputs(function, {})};
  Bundle bundle = compileBundle(function, {.emitsShared = true, .hasCompactWeights = *compact},
                                options.context);
  bundle.write(*folder);

  auto onHost = [&](auto add) {
    return [&, add] {
      auto host = std::make_shared<HostManager>();
      add(*host);
      return [&, host] { host->runNetworkBlocking("net", request); };
    };
  };
  auto inProgram = [&](Loading loading) {
    return [&, loading] {
      auto program = std::make_shared<Program>(bundle, request.inputs, function, loading);
      return [program] { program->run(); };
    };
  };
  std::vector<Contender> contenders = {
      {"JIT", onHost([&](HostManager &host) {
         Module module;
         module.addFunction(function);
         host.addNetwork(std::move(module), options.context);
       })},
      {"weights mapped", inProgram(Loading::Mapped)},
      {"weights read onto huge pages", inProgram(Loading::ReadOntoHugePages)},
      {"weights read, all on ordinary pages", inProgram(Loading::Read)},
      {"addBundle", onHost([](HostManager &host) { host.addBundle("net", *folder); })}};
  compare(contenders);
  fmt::print("\nWeights: {}\nActivations area: {}\n", formatBytes(bundle.sizes.constants),
             formatBytes(bundle.sizes.activations));
  return true;
}

} // namespace
} // namespace ingot

int main(int argc, char **argv) {
  return ingot::runTool(argc, argv, ingot::overview, [] { return ingot::run(); });
}
