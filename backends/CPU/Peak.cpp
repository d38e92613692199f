#include "CPU/Peak.h"

#include "CPU/CodeGenerator.h"
#include "CPU/Conv/DotProducts.h"
#include "CPU/Conversions.h"
#include "CPU/Functions.h"
#include "CPU/Jit.h"
#include "Support/ThreadPool.h"
#include "Tensor/Kinds.h"

#include <chrono>

namespace ingot::cpu {
namespace {

using enum ElemKind;

/// Enough to hide the instruction's latency.
constexpr int64_t chains = 12;
constexpr int64_t rounds = 20'000;
constexpr int attempts = 100;

/// The kind that the instruction multiplies.
ElemKind factorKind(const Target &target, ElemKind kind) {
  using enum Target::DotInstruction;
  if (kind == U8)
    return target.dot == None || target.dot == Smlal ? I16 : target.dot == Sdot ? I8 : U8;
  return kind == BF16 && target.prefersBf16Pairs() ? BF16 : arithmeticKind(kind);
}

Vec multiplyInto(Vec sum, Vec factor, ElemKind kind) {
  Emitter &k = *sum.emitter;
  if (kind == F32 || kind == F64)
    return multiplyAdd(factor, factor, sum);
  if (kind == I16 && k.target().dot == Target::DotInstruction::Smlal) {
    Vec x = k.slice(k.bitcast(sum, I16), 0, sum.lanes);
    sum = addWordProducts(sum, x, k.slice(factor, 0, sum.lanes));
    return addWordProducts(sum, x, k.slice(factor, sum.lanes, sum.lanes));
  }
  if (kind == I16)
    return pairProducts(k.bitcast(sum, I16), factor);
  if (kind == U8 && k.target().dot == Target::DotInstruction::Pmaddwd)
    return k.bitcast(bytePairProducts(k.bitcast(sum, U8), k.bitcast(factor, I8)), I32);
  return addWordProducts(sum, factor, factor);
}

/// Its numbers come from the scratch memory and go back there, so that none is optimized away.
void emitProducts(Emitter &k, ElemKind kind) {
  int64_t vectorBytes = k.target().vectorBytes;
  auto load = [&](int64_t index, ElemKind as) {
    return k.load(k.scratch() + index * vectorBytes, as,
                  static_cast<int>(vectorBytes / byteSize(as)));
  };
  Vec factor = load(chains, memoryKind(kind));
  std::vector<Variable> sums;
  for (int64_t chain = 0; chain < chains; ++chain)
    sums.emplace_back(load(chain, isFloat(kind) ? arithmeticKind(kind) : I32));
  k.loop(rounds, [&](Int) {
    for (const Variable &sum : sums)
      sum.set(multiplyInto(sum.get(), factor, kind));
  });
  for (int64_t chain = 0; const Variable &sum : sums)
    k.store(k.scratch() + chain++ * vectorBytes, sum.get());
}

} // namespace

double measurePeak(const Target &target, ElemKind kind) {
  kind = factorKind(target, kind);
  Emitter emitter(target);
  emitProducts(emitter, kind);
  KernelModule module(emitter);
  LoadedCode code = loadObjects({{module.symbol(), module.compile({})}});

  std::shared_ptr<ThreadPool> pool = ThreadPool::global();
  int64_t tasks = 4 * int64_t{pool->threads()};
  CpuKernel kernel(code.entryPoints.at(module.symbol()), code.owner,
                   {.tasks = tasks, .scratchBytes = (chains + 1) * target.vectorBytes});
  auto shortest = std::chrono::duration<double>::max();
  for (int attempt = 0; attempt < attempts; ++attempt) {
    auto start = std::chrono::steady_clock::now();
    kernel.run({}, *pool);
    shortest = std::min<decltype(shortest)>(shortest, std::chrono::steady_clock::now() - start);
  }
  int64_t operations = 2 * tasks * rounds * chains * target.vectorBytes / byteSize(kind);
  return static_cast<double>(operations) / shortest.count();
}

} // namespace ingot::cpu
