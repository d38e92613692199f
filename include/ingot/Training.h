#pragma once

#include "ingot/HostManager.h"

namespace ingot {

/// Each follows PyTorch's formula.
enum class Optimizer : uint8_t { Adagrad, Sgd, Adam };

struct TrainingConfig {
  Optimizer optimizer = Optimizer::Adagrad;
  /// For Sgd.
  double momentum = 0.9;
  /// So much of each parameter is added to its gradient.
  double weightDecay = 0;
  /// For dropout.
  uint64_t seed = 0;
  /// The batches whose gradients are averaged for one update.
  unsigned stages = 1;

  /// This process's. They share the first axis of every input.
  std::vector<DeviceConfig> devices = {{}};
  /// Adds the devices of the MPI job's other ranks, which must make the same calls.
  bool usesMpi = false;
  /// The rows of a batch that each device of the job takes. Empty: as equal as they can be.
  std::vector<int64_t> shares;

  /// Recomputes and swaps what would not fit the devices' `deviceMemory`.
  bool fitsMemory = false;
  /// Above 1, memory is paged on demand, up to so many times `deviceMemory`.
  double pagingFactor = 1;

  /// A `floatKind` of BF16 computes in that kind, and keeps the parameters in f32.
  CompilationContext compilation;
  /// Receives the plan for the devices and their memory.
  std::ostream *plan = nullptr;
};

/// Compiles a model's training step, and keeps its parameters on the devices. One thread at a time
/// may use it.
class Trainer {
public:
  using Tensors = std::map<std::string, Tensor>;

  /// `model` takes one batch for all devices. Training lowers its scalar output "loss" by changing
  /// its parameters. BatchNorm uses the batch's statistics, and updates the stored ones.
  explicit Trainer(const Function &model, const TrainingConfig &config = {});
  Trainer(Trainer &&) noexcept;
  Trainer &operator=(Trainer &&) noexcept;
  ~Trainer();

  struct Rows {
    int64_t first = 0, count = 0;
  };
  /// The part of each batch that this process feeds. Without MPI it is the whole.
  Rows rows() const;

  /// Takes the inputs of each stage, and makes one update. Returns the model's scalar outputs,
  /// averaged over the stages, from before the update. Throws if the loss is not finite: only
  /// `restore` can then make the Trainer usable again.
  Tensors step(std::span<const Tensors> stages, double learningRate);
  Tensors step(const Tensors &inputs, double learningRate) {
    return step({&inputs, 1}, learningRate);
  }
  int64_t stepsTaken() const;

  /// Copies of the parameters and BatchNorm's statistics, in the model's own shapes.
  Tensors parameters() const;
  /// `function` with these in place of its parameters of the same names, ready for a HostManager.
  Function withParameters(const Function &function) const;

  /// Writes a checkpoint into `folder`, whole or not at all, and then removes the older ones. Its
  /// parameters are in `folder`/latest/model.safetensors.
  void save(const std::string &folder) const;
  /// Goes on from the latest checkpoint in `folder`. Returns false if there is none.
  bool restore(const std::string &folder);

  /// The most that any of this process's devices holds.
  int64_t peakDeviceBytes() const;
  /// Those of the first device, in one more `step`, which this call takes.
  std::vector<KernelTime> profileStep(std::span<const Tensors> stages, double learningRate);

private:
  struct State;
  std::unique_ptr<State> state_;
};

} // namespace ingot
