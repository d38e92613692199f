#pragma once

#include "GPU/StandIn/Control.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

namespace ingot::gpu {

/// Three stand-in GPUs. A test must release all that it makes, and break no rule of the driver.
class OnStandIn : public testing::Test {
protected:
  static constexpr unsigned hopper = 0, ampere = 1, secondHopper = 2;

  /// The runtime keeps what it has learnt of a GPU, so they are the same in all tests.
  static void reset(standin::Settings settings = {}) {
    settings.capabilities = {90, 80, 90};
    standin::reset(settings);
  }

  void SetUp() override {
    reset();
    objectsBefore_ = standin::liveObjects();
  }

  void TearDown() override {
    EXPECT_THAT(standin::activity().violations, testing::IsEmpty());
    EXPECT_EQ(standin::liveObjects(), objectsBefore_);
  }

  static void add(HostManager &host, const Function &function, const CompilationContext &context) {
    Module module;
    module.addFunction(function);
    host.addNetwork(std::move(module), context);
  }

  static Tensors interpret(const Function &function, const Tensors &inputs,
                           const PrecisionConfig &precision = {}) {
    HostManager host({{"Interpreter"}});
    add(host, function, {precision});
    ExecutionContext context{.inputs = inputs};
    host.runNetworkBlocking(function.name(), context);
    return context.outputs;
  }

  Random random{1};
  std::vector<std::string> objectsBefore_;
};

} // namespace ingot::gpu
