// cuDNN's graph API: a graph is described, heuristics name engines for it, and each makes a plan.
#pragma once

#include "Runtime/Gpu/CuDnnApi.h"
#include "Support/FunctionRef.h"
#include "ingot/Type.h"

#include <array>
#include <memory>
#include <mutex>
#include <span>

namespace ingot::gpu::cudnn {

/// Copies refer to the same descriptor. It keeps those that it was given alive.
class Descriptor {
public:
  /// `title` is for messages, such as "a tensor".
  Descriptor(DescriptorType type, const char *title);

  void *get() const { return descriptor_.get(); }

  template <typename T>
  Descriptor &set(Attribute attribute, AttributeType type, const T &value) {
    return setArray(attribute, type, 1, static_cast<const void *>(&value));
  }
  Descriptor &set(Attribute attribute, std::span<const int64_t> numbers);
  Descriptor &set(Attribute attribute, std::span<const Descriptor> others);
  Descriptor &set(Attribute attribute, const Descriptor &other);
  Descriptor &setArray(Attribute attribute, AttributeType type, size_t count, const void *elements);
  Descriptor &finalize();

  /// Returns how many elements were written, or with a capacity of 0, how many there are.
  size_t read(Attribute attribute, AttributeType type, size_t capacity, void *elements) const;
  /// Reads an attribute that holds up to `capacity` descriptors of `type`.
  std::vector<Descriptor> readDescriptors(Attribute attribute, size_t capacity, DescriptorType type,
                                          const char *title) const;

private:
  const char *title_;
  std::vector<Descriptor> dependencies_;
  std::shared_ptr<void> descriptor_;
};

/// The tensors that a graph can have in memory.
enum class Operand : uint8_t { X, Weights, Result, Bias, Residual, Scales };
using Pointers = std::array<const void *, 6>;

DataType dataTypeOf(ElemKind kind);

/// Shapes are channels-last, with two or three spatial axes.
class Graph {
public:
  Descriptor addOperand(Operand operand, ElemKind kind, const Shape &shape);
  /// A tensor that never reaches memory.
  Descriptor addIntermediate(ElemKind kind, const Shape &shape);
  void addNode(const Descriptor &node) { nodes_.push_back(node); }

  std::span<const Descriptor> nodes() const { return nodes_; }
  /// Each is its position among the Pointers, counted from 1.
  const std::vector<int64_t> &operandIds() const { return operandIds_; }

private:
  std::vector<Descriptor> nodes_;
  std::vector<int64_t> operandIds_;
  int64_t nextIntermediateId_ = std::tuple_size_v<Pointers> + 1;
};

/// A cuDNN handle for the current device, which serves one thread at a time.
class Handle {
public:
  Handle();

  void use(FunctionRef<void(void *handle)> work);

private:
  std::mutex mutex_;
  std::shared_ptr<void> handle_;
};

class Plan {
public:
  /// This may compile a kernel.
  Plan(std::shared_ptr<Handle> handle, const Graph &graph, const Descriptor &engineConfig);

  int64_t workspaceBytes() const;
  /// Queues it on a stream, which may be capturing. Any thread may call it.
  void run(const Pointers &pointers, void *workspace, void *stream) const;

private:
  std::shared_ptr<Handle> handle_;
  std::vector<int64_t> operandIds_;
  Descriptor plan_{DescriptorType::Plan, "an execution plan"};
  int64_t workspaceBytes_ = 0;
};

struct PlanLimits {
  size_t count;
  int64_t workspaceBytes;
  /// An engine with one of these notes is passed over.
  std::vector<NumericalNote> forbidden;
};

/// The most promising first. Throws Unsupported if there is none.
std::vector<Plan> makePlans(const std::shared_ptr<Handle> &handle, const Graph &graph,
                            const PlanLimits &limits);

} // namespace ingot::gpu::cudnn
