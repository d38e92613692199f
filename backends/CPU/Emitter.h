// A thin layer over LLVM's IRBuilder, so that a generator reads like the loop that it emits.
#pragma once

#include "CPU/Target.h"
#include "Support/FunctionRef.h"
#include "ingot/Type.h"

#include <span>

namespace llvm {
class Module;
class Value;
} // namespace llvm

namespace ingot::cpu {

class Emitter;

struct Condition {
  Emitter *emitter;
  llvm::Value *value;
};

/// An integer as wide as a pointer, for counts and addresses. Arithmetic on known ones emits
/// nothing.
struct Int {
  Emitter *emitter = nullptr;
  /// Null if the number is `known`.
  llvm::Value *value = nullptr;
  int64_t known = 0;

  Int(int64_t known) : known(known) {}
  Int(Emitter *emitter, llvm::Value *value) : emitter(emitter), value(value) {}

  bool is(int64_t number) const { return !value && known == number; }
};

Int operator+(Int a, Int b);
Int operator-(Int a, Int b);
Int operator*(Int a, Int b);
/// For numbers that are not negative.
Int operator/(Int a, Int b);
Int operator%(Int a, Int b);

struct Pointer {
  Emitter *emitter;
  llvm::Value *value;

  Pointer operator+(Int bytes) const;
};

/// A vector of any length, in registers. Bool is a mask, and f16 and bf16 can only be passed on.
struct Vec {
  Emitter *emitter;
  llvm::Value *value;
  ElemKind kind;
  int lanes;
};

// Floats follow IEEE 754 exactly: nothing is contracted or reordered. Integers wrap.
Vec operator+(Vec a, Vec b);
Vec operator-(Vec a, Vec b);
Vec operator*(Vec a, Vec b);
Vec operator/(Vec a, Vec b);
Vec operator-(Vec a);
Vec operator&(Vec a, Vec b);
Vec operator|(Vec a, Vec b);
Vec operator^(Vec a, Vec b);
/// Undefined for as many bits as a lane has, or more; and so is an integer division that overflows.
Vec operator<<(Vec a, Vec bits);
Vec operator>>(Vec a, Vec bits);
Vec operator<<(Vec a, int bits);
Vec operator>>(Vec a, int bits);
/// False if either is NaN.
Vec operator<(Vec a, Vec b);
Vec isEqual(Vec a, Vec b);

/// A vector that changes in a loop. It ends up in registers.
class Variable {
public:
  explicit Variable(Vec initial);
  Vec get() const;
  void set(Vec value) const;

private:
  Pointer slot_;
  Vec like_;
};

/// Builds one kernel, whose signature is `EntryPoint`.
class Emitter {
public:
  static constexpr const char *functionName = "kernel";

  explicit Emitter(const Target &target);
  Emitter(const Emitter &) = delete;
  Emitter &operator=(const Emitter &) = delete;
  ~Emitter();

  const Target &target() const { return target_; }
  /// Ends the function.
  llvm::Module &finish();

  Pointer argument(size_t index);
  Pointer scratch();
  Int task();
  Int previousTask();
  /// Aligned to a cache line, where there is a cache.
  Pointer stackBuffer(int64_t bytes);

  /// A loop that is known to run once or never leaves no loop behind.
  void loop(Int begin, Int end, int64_t step, FunctionRef<void(Int)> body);
  void loop(Int count, FunctionRef<void(Int)> body) { loop(0, count, 1, body); }
  void when(Condition condition, FunctionRef<void()> then);
  void when(Condition condition, FunctionRef<void()> then, FunctionRef<void()> otherwise);
  void unless(Condition condition, FunctionRef<void()> body) {
    when(condition, [] {}, body);
  }
  /// Calls a C function that returns nothing, with the pointers and then the integers.
  void call(Pointer function, std::span<const Pointer> pointers, std::span<const Int> integers);

  Condition always();
  Condition less(Int a, Int b);
  Condition equal(Int a, Int b);
  /// 0 <= position < extent
  Condition within(Int position, int64_t extent);
  Condition both(Condition a, Condition b);
  Int select(Condition condition, Int a, Int b);
  Pointer select(Condition condition, Pointer a, Pointer b);
  Int min(Int a, Int b);

  /// Neither needs more than the element's alignment.
  Vec load(Pointer address, ElemKind kind, int lanes);
  void store(Pointer address, Vec vector);
  /// A load that is not moved ahead of earlier ones. LLVM otherwise bunches neighbouring loads,
  /// which takes registers that a tile does not have.
  Vec loadInOrder(Pointer address, ElemKind kind, int lanes);
  /// A line that is fetched to be written is also taken from the other cores' caches, which a store
  /// would otherwise wait for.
  enum class Intent : uint8_t { Read, Write };
  /// Any address is allowed.
  void prefetch(Pointer address, Intent intent = Intent::Read);

  /// `number` converted to `kind`, in each lane.
  Vec constant(ElemKind kind, int lanes, double number);
  Vec constantLike(Vec like, double number) { return constant(like.kind, like.lanes, number); }
  /// Between a vector with one lane of i64, or of bool, and a scalar. What an Int cannot hold
  /// saturates.
  Vec asVector(Int number);
  Int asInt(Vec single);
  Condition asCondition(Vec single);
  Vec mask(Condition condition, int lanes);
  Vec insert(Vec vector, int lane, Vec single);
  /// Lane i of the result is lane `sources[i]`.
  Vec shuffle(Vec vector, const std::vector<int> &sources);
  /// The same, where the lanes of `b` follow those of `a`.
  Vec shuffle(Vec a, Vec b, const std::vector<int> &sources);
  Vec broadcast(Vec single, int lanes) { return shuffle(single, std::vector<int>(lanes)); }
  Vec slice(Vec vector, int first, int lanes, int step = 1);
  Vec select(Vec mask, Vec a, Vec b);
  Vec isNaN(Vec vector);
  /// The same bits as another kind, in as many lanes as they fill.
  Vec bitcast(Vec vector, ElemKind kind);
  /// As a C cast: undefined for a float that the integer kind cannot hold.
  Vec cast(Vec vector, ElemKind kind);
  /// Calls an LLVM intrinsic, such as "llvm.sqrt", that returns `kind` in `lanes` lanes.
  Vec intrinsic(const char *name, ElemKind kind, int lanes, const std::vector<Vec> &operands);
  /// The same for one that takes and returns single words, here as one lane of i32.
  Vec wordIntrinsic(const char *name, const std::vector<Vec> &operands);
  /// Calls an intrinsic that returns nothing, with the 8-bit immediates and then as `call` does.
  void instruction(const char *name, const std::vector<int> &immediates,
                   const std::vector<Pointer> &pointers = {},
                   const std::vector<Int> &integers = {});

  struct State;
  State &state() { return *state_; }

private:
  const Target &target_;
  std::unique_ptr<State> state_;
};

} // namespace ingot::cpu
