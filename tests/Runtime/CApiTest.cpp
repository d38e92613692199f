#include "ingot/Runtime.h"

#include "Testing/Expectations.h"
#include "Testing/ScratchFolder.h"
#include "ingot/HostManager.h"
#include "ingot/Threads.h"

#include <fmt/format.h>
#include <link.h>

#include <array>
#include <thread>

namespace ingot {
namespace {

using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// scaled = (a - b) * 10 and negated = -a, for a of f32[3,2] and b of f32[2].
constexpr const char *difference = BUNDLE_FOLDER "/difference";
/// y = {7}[ids], for ids of i64[50].
constexpr const char *lookup = BUNDLE_FOLDER "/lookup";

#define EXPECT_FAILURE(call, status, text)                                                         \
  EXPECT_EQ(call, status);                                                                         \
  EXPECT_THAT(ingotLastError(), HasSubstr(text))

struct Request {
  std::array<float, 6> a = {1, 2, 3, 4, 5, 6}, scaled = {}, negated = {};
  std::array<float, 2> b = {1, -1};
  std::vector<IngotInput> inputs = {{"b", b.data(), sizeof b}, {"a", a.data(), sizeof a}};
  std::vector<IngotOutput> outputs = {{"scaled", scaled.data(), sizeof scaled},
                                      {"negated", negated.data(), sizeof negated}};

  IngotStatus run(IngotHost *host, const char *name = "net") {
    return ingotRun(host, name, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  }
};

class CApi : public testing::Test {
protected:
  void SetUp() override {
    ASSERT_EQ(ingotCreateHost(&host), INGOT_OK);
    ASSERT_EQ(ingotAddBundle(host, "net", difference, 2), INGOT_OK) << ingotLastError();
  }
  void TearDown() override { ingotDestroyHost(host); }

  IngotHost *host = nullptr;
};

TEST_F(CApi, RunsOnTheCallersBuffers) {
  Request request;
  ASSERT_EQ(request.run(host), INGOT_OK) << ingotLastError();
  EXPECT_THAT(request.scaled, ElementsAre(0, 30, 20, 50, 40, 70));
  EXPECT_THAT(request.negated, ElementsAre(-1, -2, -3, -4, -5, -6));
}

TEST_F(CApi, WritesOnlyTheOutputsThatAreWanted) {
  Request request;
  request.outputs.pop_back();
  ASSERT_EQ(request.run(host), INGOT_OK) << ingotLastError();
  EXPECT_THAT(request.scaled, ElementsAre(0, 30, 20, 50, 40, 70));
  EXPECT_THAT(request.negated, Each(0));
}

TEST_F(CApi, LoadsNeitherLlvmNorProtobuf) {
  ASSERT_EQ(Request().run(host), INGOT_OK);
  std::string loaded;
  dl_iterate_phdr(
      [](dl_phdr_info *library, size_t, void *names) {
        static_cast<std::string *>(names)->append(library->dlpi_name);
        return 0;
      },
      &loaded);
  EXPECT_THAT(loaded, HasSubstr("libingot-runtime"));
  EXPECT_THAT(loaded, Not(AnyOf(HasSubstr("libLLVM"), HasSubstr("libprotobuf"))));
}

TEST_F(CApi, ASignatureOutlivesItsNetwork) {
  IngotSignature old, current;
  ASSERT_EQ(ingotGetSignature(host, "net", &old), INGOT_OK);
  ASSERT_EQ(ingotRemoveNetwork(host, "net"), INGOT_OK);
  ASSERT_EQ(ingotAddBundle(host, "net", lookup, 1), INGOT_OK);
  ASSERT_EQ(ingotGetSignature(host, "net", &current), INGOT_OK);

  auto describe = [](const IngotPort *ports, size_t count) {
    std::vector<std::string> lines;
    for (const IngotPort &port : std::span(ports, count))
      lines.push_back(fmt::format("{} {} {} {}", port.name, port.kind,
                                  fmt::join(port.shape, port.shape + port.rank, "x"), port.bytes));
    return lines;
  };
  EXPECT_THAT(describe(old.inputs, old.inputCount), ElementsAre("a f32 3x2 24", "b f32 2 8"));
  EXPECT_THAT(describe(old.outputs, old.outputCount),
              ElementsAre("scaled f32 3x2 24", "negated f32 3x2 24"));
  EXPECT_THAT(describe(current.inputs, current.inputCount), ElementsAre("ids i64 50 400"));

  IngotSignature again;
  ASSERT_EQ(ingotGetSignature(host, "net", &again), INGOT_OK);
  EXPECT_EQ(again.inputs, current.inputs) << "asking again must take no more memory";
}

TEST_F(CApi, RefusesNull) {
  IngotSignature signature;
  Request request;
  constexpr IngotStatus invalid = INGOT_INVALID_ARGUMENT;
  EXPECT_FAILURE(ingotCreateHost(nullptr), invalid, "host is null");
  EXPECT_FAILURE(ingotAddBundle(host, nullptr, lookup, 1), invalid, "name is null");
  EXPECT_FAILURE(ingotAddBundle(nullptr, "x", lookup, 1), invalid, "host is null");
  EXPECT_FAILURE(ingotAddBundle(host, "x", nullptr, 1), invalid, "folder is null");
  EXPECT_FAILURE(ingotRemoveNetwork(nullptr, "net"), invalid, "host is null");
  EXPECT_FAILURE(ingotRemoveNetwork(host, nullptr), invalid, "name is null");
  EXPECT_FAILURE(ingotGetSignature(nullptr, "net", &signature), invalid, "host is null");
  EXPECT_FAILURE(ingotGetSignature(host, nullptr, &signature), invalid, "name is null");
  EXPECT_FAILURE(ingotGetSignature(host, "net", nullptr), invalid, "signature is null");
  EXPECT_FAILURE(request.run(nullptr), invalid, "host is null");
  EXPECT_FAILURE(request.run(host, nullptr), invalid, "name is null");
  EXPECT_FAILURE(ingotRun(host, "net", nullptr, 2, nullptr, 0), invalid, "list of inputs is null");
  EXPECT_FAILURE(ingotRun(host, "net", request.inputs.data(), 2, nullptr, 1), invalid,
                 "list of outputs is null");
  ingotDestroyHost(nullptr);
}

TEST_F(CApi, RefusesWrongBuffers) {
  auto expectRefusal = [&](void (*spoil)(Request &), const char *text) {
    Request request;
    spoil(request);
    EXPECT_FAILURE(request.run(host), INGOT_INVALID_ARGUMENT, text);
    EXPECT_THAT(request.scaled, Each(0));
  };
  expectRefusal([](Request &r) { r.inputs[0].bytes = 12; },
                R"(network "net": the input "b": f32[2] takes 8 bytes, not 12)");
  expectRefusal([](Request &r) { r.outputs[1].bytes = 20; }, "takes 24 bytes, not 20");
  expectRefusal([](Request &r) { r.inputs[0].data = nullptr; }, "for f32[2] is null");
  expectRefusal([](Request &r) { r.inputs[0].name = nullptr; }, "an input's name is null");
  expectRefusal([](Request &r) { r.inputs[0].data = reinterpret_cast<char *>(r.a.data()) + 1; },
                "misaligned");
  expectRefusal([](Request &r) { r.outputs[0].name = "a"; }, R"(there is no output "a")");
  expectRefusal([](Request &r) { r.inputs.pop_back(); }, R"(the input "a" is missing)");
  expectRefusal([](Request &r) { r.inputs[0] = r.inputs[1]; }, R"("a": is given twice)");
  expectRefusal([](Request &r) { r.outputs[1].data = r.a.data(); }, "shares memory");
}

TEST_F(CApi, EachFailureHasItsStatus) {
  ScratchFolder empty;
  EXPECT_FAILURE(ingotAddBundle(host, "net", lookup, 1), INGOT_DUPLICATE_NETWORK, "\"net\"");
  EXPECT_FAILURE(ingotAddBundle(host, "x", "absent", 1), INGOT_IO_ERROR, "absent");
  EXPECT_FAILURE(ingotAddBundle(host, "x", empty.path().c_str(), 1), INGOT_INVALID_FILE,
                 "-emit-shared");
  empty.write("x.manifest.json", R"({"format": "ingot-bundle", "version": 999})");
  EXPECT_FAILURE(ingotAddBundle(host, "x", empty.path().c_str(), 1), INGOT_UNSUPPORTED,
                 "version 999");
  EXPECT_FAILURE(ingotAddBundle(host, "x", lookup, 0), INGOT_INVALID_ARGUMENT, "not 0");
  EXPECT_FAILURE(ingotRemoveNetwork(host, "x"), INGOT_UNKNOWN_NETWORK, "no network \"x\"");
  EXPECT_FAILURE(Request().run(host, "y"), INGOT_UNKNOWN_NETWORK, "no network \"y\"");
}

TEST_F(CApi, AKernelsErrorIsAStatus) {
  ASSERT_EQ(ingotAddBundle(host, "lookup", lookup, 1), INGOT_OK);
  std::array<int64_t, 50> ids = {0, 0, 5};
  std::array<float, 50> y = {};
  IngotInput input = {"ids", ids.data(), sizeof ids};
  IngotOutput output = {"y", y.data(), sizeof y};
  EXPECT_FAILURE(ingotRun(host, "lookup", &input, 1, &output, 1), INGOT_INVALID_ARGUMENT, "Gather");
  ids = {};
  EXPECT_EQ(ingotRun(host, "lookup", &input, 1, &output, 1), INGOT_OK);
  EXPECT_THAT(y, Each(7));
}

TEST_F(CApi, SetsTheThreads) {
  ASSERT_EQ(ingotSetNumThreads(3), INGOT_OK);
  EXPECT_FAILURE(ingotSetNumThreads(100000), INGOT_INVALID_ARGUMENT, "100000 threads");
  EXPECT_EQ(numThreads(), 3);
  ASSERT_EQ(ingotSetNumThreads(0), INGOT_OK);
}

TEST_F(CApi, EachThreadHasItsOwnResultsAndErrors) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 6; ++thread)
    threads.emplace_back([&, thread] {
      EXPECT_STREQ(ingotLastError(), "");
      std::string own = "own " + std::to_string(thread);
      Request request;
      request.a.fill(thread);
      for (int round = 0; round < 20; ++round) {
        EXPECT_EQ(ingotRemoveNetwork(host, own.c_str()), INGOT_UNKNOWN_NETWORK);
        ASSERT_EQ(ingotAddBundle(host, own.c_str(), difference, 1), INGOT_OK);
        for (const char *name : {"net", own.c_str()}) {
          request.negated.fill(1);
          EXPECT_EQ(request.run(host, name), INGOT_OK);
          EXPECT_THAT(request.negated, Each(-thread));
        }
        EXPECT_EQ(ingotRemoveNetwork(host, own.c_str()), INGOT_OK);
        EXPECT_THAT(ingotLastError(), HasSubstr(own));
      }
    });
}

TEST(Signature, ListsThePortsInTheModelsOrder) {
  HostManager host;
  host.addBundle("net", difference);
  Type matrix(ElemKind::F32, {3, 2});
  EXPECT_EQ(host.signature("net"), (Signature{{{"a", matrix}, {"b", {ElemKind::F32, {2}}}},
                                              {{"scaled", matrix}, {"negated", matrix}}}));
  EXPECT_ERROR(host.signature("other"), "there is no network \"other\"");
}

// The fixture is `difference`, from model-compiler -backend=OpenCL, in version 1 of the format.
// It comes last, because PoCL loads LLVM.
TEST_F(CApi, RunsAGpuBundleBesideTheOthers) {
  constexpr const char *forGpu = "Bundle/fixtures/gpu-version1";
  EXPECT_FAILURE(ingotAddBundle(host, "net", forGpu, 1), INGOT_DUPLICATE_NETWORK, "already");
  ASSERT_EQ(ingotAddBundle(host, "gpu", forGpu, 2), INGOT_OK) << ingotLastError();
  EXPECT_FAILURE(ingotAddBundle(host, "gpu", difference, 1), INGOT_DUPLICATE_NETWORK, "already");
  for (const char *name : {"gpu", "net"}) {
    Request request;
    ASSERT_EQ(request.run(host, name), INGOT_OK) << ingotLastError();
    EXPECT_THAT(request.scaled, ElementsAre(0, 30, 20, 50, 40, 70));
  }
  ASSERT_EQ(ingotRemoveNetwork(host, "gpu"), INGOT_OK);
  EXPECT_FAILURE(Request().run(host, "gpu"), INGOT_UNKNOWN_NETWORK, "gpu");
}

} // namespace
} // namespace ingot
