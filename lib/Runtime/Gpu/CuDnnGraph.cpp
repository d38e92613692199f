#include "Runtime/Gpu/CuDnnGraph.h"

#include "Runtime/Gpu/Workspace.h"
#include "Tensor/Indexing.h"
#include "Tensor/Kinds.h"

#include <algorithm>

namespace ingot::gpu::cudnn {
namespace {

const Functions &api() {
  static const Functions functions;
  return functions;
}

template <typename... Args>
void check(int status, fmt::format_string<Args...> call, Args &&...args) {
  if (status == 0)
    return;
  std::array<char, 1024> cause{};
  api().getLastErrorString(cause.data(), cause.size() - 1);
  fail(ErrorCode::Unsupported, "cuDNN: {} gave {}{}{}",
       fmt::format(call, std::forward<Args>(args)...), api().getErrorString(status),
       cause[0] != 0 ? ": " : "", cause.data());
}

/// cuDNN lists the channels second, wherever they lie in memory.
Shape channelsSecond(Shape list) {
  std::rotate(list.begin() + 1, list.end() - 1, list.end());
  return list;
}

Descriptor describeTensor(int64_t id, ElemKind kind, const Shape &shape, bool isVirtual) {
  constexpr int64_t alignment = 16;
  return Descriptor(DescriptorType::Tensor, "a tensor")
      .set(Attribute::TensorId, AttributeType::Int64, id)
      .set(Attribute::TensorDataType, AttributeType::DataType, dataTypeOf(kind))
      .set(Attribute::TensorDimensions, channelsSecond(shape))
      .set(Attribute::TensorStrides, channelsSecond(stridesOf(shape)))
      .set(Attribute::TensorAlignment, AttributeType::Int64, alignment)
      .set(Attribute::TensorIsVirtual, AttributeType::Boolean, isVirtual)
      .finalize();
}

std::vector<Descriptor> suggestConfigs(Handle &handle, const Graph &graph, Heuristic mode) {
  std::vector<Descriptor> configs;
  handle.use([&](void *raw) {
    Descriptor operations(DescriptorType::Graph, "the operation graph");
    operations.set(Attribute::GraphNodes, graph.nodes())
        .set(Attribute::GraphHandle, AttributeType::Handle, raw)
        .finalize();
    Descriptor heuristics(DescriptorType::Heuristics, "the heuristics");
    heuristics.set(Attribute::HeuristicsGraph, operations)
        .set(Attribute::HeuristicsMode, AttributeType::Heuristic, mode)
        .finalize();
    if (size_t count =
            heuristics.read(Attribute::HeuristicsResults, AttributeType::Descriptor, 0, nullptr))
      configs = heuristics.readDescriptors(Attribute::HeuristicsResults, count,
                                           DescriptorType::EngineConfig, "an engine configuration");
  });
  return configs;
}

bool hasAnyNote(const Descriptor &config, std::span<const NumericalNote> wanted) {
  Descriptor engine =
      config.readDescriptors(Attribute::ConfigEngine, 1, DescriptorType::Engine, "an engine").at(0);
  auto readNotes = [&](std::span<NumericalNote> notes) {
    return engine.read(Attribute::EngineNumericalNotes, AttributeType::NumericalNote, notes.size(),
                       notes.data());
  };
  std::vector<NumericalNote> notes(readNotes({}));
  notes.resize(readNotes(notes));
  return std::ranges::find_first_of(notes, wanted) != notes.end();
}

} // namespace

Descriptor::Descriptor(DescriptorType type, const char *title) : title_(title) {
  void *created = nullptr;
  check(api().createDescriptor(type, &created), "cudnnBackendCreateDescriptor for {}", title);
  descriptor_.reset(created, api().destroyDescriptor);
}

Descriptor &Descriptor::set(Attribute attribute, std::span<const int64_t> numbers) {
  return setArray(attribute, AttributeType::Int64, numbers.size(), numbers.data());
}

Descriptor &Descriptor::set(Attribute attribute, std::span<const Descriptor> others) {
  std::vector<void *> pointers;
  for (const Descriptor &other : others) {
    dependencies_.push_back(other);
    pointers.push_back(other.get());
  }
  return setArray(attribute, AttributeType::Descriptor, pointers.size(),
                  static_cast<const void *>(pointers.data()));
}

Descriptor &Descriptor::set(Attribute attribute, const Descriptor &other) {
  return set(attribute, std::span(&other, 1));
}

Descriptor &Descriptor::setArray(Attribute attribute, AttributeType type, size_t count,
                                 const void *elements) {
  check(api().setAttribute(get(), attribute, type, static_cast<int64_t>(count), elements),
        "cudnnBackendSetAttribute {} of {}", static_cast<int>(attribute), title_);
  return *this;
}

Descriptor &Descriptor::finalize() {
  check(api().finalize(get()), "cudnnBackendFinalize of {}", title_);
  return *this;
}

size_t Descriptor::read(Attribute attribute, AttributeType type, size_t capacity,
                        void *elements) const {
  int64_t count = 0;
  check(
      api().getAttribute(get(), attribute, type, static_cast<int64_t>(capacity), &count, elements),
      "cudnnBackendGetAttribute {} of {}", static_cast<int>(attribute), title_);
  return capacity > 0 ? std::min<size_t>(count, capacity) : count;
}

std::vector<Descriptor> Descriptor::readDescriptors(Attribute attribute, size_t capacity,
                                                    DescriptorType type, const char *title) const {
  // cuDNN fills in descriptors that its caller has created.
  std::vector<Descriptor> found;
  std::vector<void *> pointers;
  while (found.size() < capacity) {
    found.emplace_back(type, title).dependencies_.push_back(*this);
    pointers.push_back(found.back().get());
  }
  size_t count =
      read(attribute, AttributeType::Descriptor, capacity, static_cast<void *>(pointers.data()));
  found.erase(found.begin() + static_cast<ptrdiff_t>(count), found.end());
  return found;
}

DataType dataTypeOf(ElemKind kind) {
  // clang-format off
  switch (kind) {
  case ElemKind::F32: return DataType::Float;
  case ElemKind::F16: return DataType::Half;
  case ElemKind::BF16: return DataType::BFloat16;
  case ElemKind::I8: return DataType::Int8;
  case ElemKind::I32: return DataType::Int32;
  default: fail(ErrorCode::Unsupported, "cuDNN is not used for {}", kind);
  }
  // clang-format on
}

Descriptor Graph::addOperand(Operand operand, ElemKind kind, const Shape &shape) {
  operandIds_.push_back(static_cast<int64_t>(operand) + 1);
  return describeTensor(operandIds_.back(), kind, shape, false);
}

Descriptor Graph::addIntermediate(ElemKind kind, const Shape &shape) {
  return describeTensor(nextIntermediateId_++, kind, shape, true);
}

Handle::Handle() {
  void *created = nullptr;
  check(api().create(&created), "cudnnCreate");
  handle_.reset(created, api().destroy);
}

void Handle::use(FunctionRef<void(void *)> work) {
  std::lock_guard lock(mutex_);
  work(handle_.get());
}

Plan::Plan(std::shared_ptr<Handle> handle, const Graph &graph, const Descriptor &engineConfig)
    : handle_(std::move(handle)), operandIds_(graph.operandIds()) {
  handle_->use([&](void *raw) {
    plan_.set(Attribute::PlanConfig, engineConfig)
        .set(Attribute::PlanHandle, AttributeType::Handle, raw)
        .finalize();
  });
  plan_.read(Attribute::PlanWorkspaceBytes, AttributeType::Int64, 1, &workspaceBytes_);
}

int64_t Plan::workspaceBytes() const { return withRoomToAlign(workspaceBytes_); }

void Plan::run(const Pointers &pointers, void *workspace, void *stream) const {
  std::vector<const void *> used;
  for (int64_t id : operandIds_)
    used.push_back(pointers[id - 1]);
  Descriptor pack(DescriptorType::VariantPack, "the variant pack");
  pack.set(Attribute::PackIds, operandIds_)
      .setArray(Attribute::PackPointers, AttributeType::Pointer, used.size(),
                static_cast<const void *>(used.data()))
      .set(Attribute::PackWorkspace, AttributeType::Pointer, alignWorkspace(workspace))
      .finalize();
  // The handle's lock also guards the plan, which threads may not execute at once.
  handle_->use([&](void *raw) {
    check(api().setStream(raw, stream), "cudnnSetStream");
    check(api().execute(raw, plan_.get(), pack.get()), "cudnnBackendExecute");
  });
}

std::vector<Plan> makePlans(const std::shared_ptr<Handle> &handle, const Graph &graph,
                            const PlanLimits &limits) {
  std::vector<Plan> plans;
  std::string obstacle = "its heuristics name no engine";
  for (Heuristic mode : {Heuristic::A, Heuristic::Fallback}) {
    for (const Descriptor &config : suggestConfigs(*handle, graph, mode)) {
      try {
        if (hasAnyNote(config, limits.forbidden))
          fail(ErrorCode::Unsupported, "an engine is too inexact, or not deterministic");
        Plan plan(handle, graph, config);
        if (plan.workspaceBytes() > limits.workspaceBytes)
          fail(ErrorCode::Unsupported, "an engine needs a workspace of {} bytes",
               plan.workspaceBytes());
        plans.push_back(std::move(plan));
      } catch (const Error &error) {
        obstacle = error.what();
      }
      if (plans.size() == limits.count)
        break;
    }
    if (!plans.empty())
      return plans;
  }
  fail(ErrorCode::Unsupported, "cuDNN has no plan: {}", obstacle);
}

} // namespace ingot::gpu::cudnn
