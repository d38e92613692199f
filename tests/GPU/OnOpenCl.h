#pragma once

#include "IR/Text.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"

namespace ingot::gpu {

/// Runs functions on the first OpenCL device, and skips the test if there is none.
class OnOpenCl : public testing::Test {
protected:
  void SetUp() override {
    try {
      listDevices("OpenCL");
    } catch (const Error &error) {
      GTEST_SKIP() << error.what();
    }
  }

  static ExecutionContext run(const Function &function, const Tensors &inputs) {
    HostManager host({{"OpenCL"}});
    Module module;
    module.addFunction(function);
    host.addNetwork(std::move(module));
    ExecutionContext context{.inputs = inputs, .recordKernelTimes = true};
    host.runNetworkBlocking(function.name(), context);
    return context;
  }

  /// Compares with each primitive's reference. Returns the methods of the kernels that ran.
  static std::vector<std::string> expectClose(const Function &function, const Tensors &inputs,
                                              double tolerance) {
    ExecutionContext context = run(function, inputs);
    for (const auto &[name, expected] : evaluateDirectly(function, inputs)) {
      const Tensor &actual = context.outputs.at(name);
      if (!isFloat(expected.kind()))
        EXPECT_TRUE(identical(actual, expected)) << name << " of " << toText(function);
      else if (tolerance > 0)
        EXPECT_LE(relativeError(actual, expected), tolerance) << name << " of " << toText(function);
      else // NaNs may differ in their bits.
        EXPECT_THAT(actual.toValues(),
                    testing::Pointwise(testing::NanSensitiveDoubleNear(0), expected.toValues()))
            << name << " of " << toText(function);
    }
    std::vector<std::string> methods;
    methods.reserve(context.kernelTimes.size());
    for (const KernelTime &kernel : context.kernelTimes)
      methods.push_back(kernel.method);
    return methods;
  }

  std::vector<std::string> expectClose(const Function &function, double tolerance) {
    return expectClose(function, randomInputs(random, function), tolerance);
  }
  std::vector<std::string> expectExact(const Function &function) {
    return expectClose(function, 0);
  }

  Random random{1};
};

} // namespace ingot::gpu
