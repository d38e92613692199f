// Networks that add integers, made without the compiler.
#pragma once

#include "Runtime/Placement.h"
#include "Runtime/Scheduler.h"
#include "Support/Errors.h"

namespace ingot {

inline const Type number(ElemKind::I32, {});
/// Stands for an index that is out of range.
constexpr int badInput = -1'000'000;

class SumKernel final : public HostKernel {
public:
  SumKernel(int offset, size_t count) : offset_(offset), count_(count) {}

  void run(std::span<void *const> arguments, ThreadPool &) const override {
    for (size_t index = 0; index < count_; ++index) {
      int sum = offset_;
      for (const void *input : arguments.first(arguments.size() - 1))
        sum += static_cast<const int *>(input)[index];
      if (sum - offset_ == badInput)
        fail(ErrorCode::InvalidArgument, "the input is bad");
      static_cast<int *>(arguments.back())[index] = sum;
    }
  }
  std::string_view provider() const override { return "test"; }

private:
  int offset_;
  size_t count_;
};

/// One step, with all the inputs and then the output.
inline std::shared_ptr<const Artifact> artifactOf(const std::vector<std::string> &inputs,
                                                  const std::string &output,
                                                  std::shared_ptr<const Kernel> kernel,
                                                  const Type &type = number) {
  Artifact artifact{.outputs = {{output, type}},
                    .steps = {{.layer = output, .kernel = std::move(kernel)}}};
  for (const std::string &input : inputs) {
    artifact.steps[0].arguments.push_back({Location::Area::Input, std::ssize(artifact.inputs)});
    artifact.inputs.push_back({input, type});
  }
  artifact.steps[0].arguments.push_back({Location::Area::Output, 0});
  return std::make_shared<const Artifact>(std::move(artifact));
}

/// y = x + offset
inline Network wholeSum(const std::string &name, int offset, const Devices &devices,
                        const CompilationContext &context = {}) {
  return placeNetwork(name, devices, context, [&](const auto &, size_t batch) {
    return artifactOf({"x"}, "y", std::make_shared<SumKernel>(offset, batch),
                      batch == 1 ? number : number.withShape({static_cast<int64_t>(batch)}));
  });
}

/// y = left(x) + (x + offset), in three parts on the first three devices.
inline Network splitSum(const std::string &name, int offset, const Devices &devices,
                        std::shared_ptr<const Kernel> left = std::make_shared<SumKernel>(0, 1)) {
  std::vector<Part> parts = {
      {artifactOf({"x"}, "right", std::make_shared<SumKernel>(offset, 1)), {0}},
      {artifactOf({"x"}, "left", std::move(left)), {1}},
      {artifactOf({"left", "right"}, "y", std::make_shared<SumKernel>(0, 1)), {2}}};
  return placeParts(name, {{{"x", number}}, {{"y", number}}}, parts, devices, {});
}

inline void addTo(Scheduler &scheduler, Network network, bool replaces) {
  auto load = [&] {
    std::vector<Network> networks;
    networks.push_back(std::move(network));
    return networks;
  };
  scheduler.add({network.name}, load, replaces);
}

} // namespace ingot
