#include "CPU/Emitter.h"

#include "Support/Memory.h"
#include "Tensor/Elements.h"

#include <glog/logging.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Module.h>

namespace ingot::cpu {

using Operation = llvm::Instruction::BinaryOps;

struct Emitter::State {
  llvm::LLVMContext context;
  llvm::Module module{"kernel", context};
  llvm::IRBuilder<> ir{context};
  llvm::Function *function = nullptr;
  /// Holds what the whole kernel may use: stack memory and the arguments.
  llvm::IRBuilder<> entry{context};
  std::vector<llvm::Value *> arguments;
  /// That of an Int.
  llvm::IntegerType *intType = nullptr;

  llvm::Value *valueOf(Int number) {
    return number.value ? number.value : llvm::ConstantInt::getSigned(intType, number.known);
  }
  llvm::BasicBlock *newBlock(const char *name) {
    return llvm::BasicBlock::Create(context, name, function);
  }

  llvm::Type *typeOf(ElemKind kind, int lanes) {
    CHECK(kind != ElemKind::Complex64);
    llvm::Type *element = kind == ElemKind::F16    ? ir.getHalfTy()
                          : kind == ElemKind::BF16 ? ir.getBFloatTy()
                          : kind == ElemKind::F32  ? ir.getFloatTy()
                          : kind == ElemKind::F64  ? ir.getDoubleTy()
                          : kind == ElemKind::Bool ? ir.getInt1Ty()
                                                   : ir.getIntNTy(8 * byteSize(kind));
    return llvm::FixedVectorType::get(element, lanes);
  }
};

namespace {

llvm::IRBuilder<> &irOf(Vec vector) { return vector.emitter->state().ir; }

Vec withValue(Vec like, llvm::Value *value) { return {like.emitter, value, like.kind, like.lanes}; }

Vec maskLike(Vec like, llvm::Value *value) {
  return {like.emitter, value, ElemKind::Bool, like.lanes};
}

llvm::Intrinsic::ID intrinsicNamed(const char *name) {
  llvm::Intrinsic::ID id = llvm::Function::lookupIntrinsicID(name);
  CHECK(id != llvm::Intrinsic::not_intrinsic) << name;
  return id;
}

/// A microcontroller may have to move what is misaligned byte by byte.
llvm::Align alignmentOf(ElemKind kind, const Target &target) {
  return llvm::Align(target.isMicrocontroller ? byteSize(kind) : 1);
}

/// `known` gives the result when both numbers are known.
template <typename Known>
Int combine(Int a, Int b, Operation operation, Known known) {
  Emitter *emitter = a.emitter ? a.emitter : b.emitter;
  if (!emitter)
    return known(a.known, b.known);
  Emitter::State &state = emitter->state();
  return {emitter, state.ir.CreateBinOp(operation, state.valueOf(a), state.valueOf(b))};
}

Vec combine(Vec a, Vec b, Operation onFloats, Operation onIntegers) {
  CHECK(a.kind == b.kind && a.lanes == b.lanes);
  return withValue(a,
                   irOf(a).CreateBinOp(isFloat(a.kind) ? onFloats : onIntegers, a.value, b.value));
}

} // namespace

Int operator+(Int a, Int b) {
  return a.is(0) ? b : b.is(0) ? a : combine(a, b, Operation::Add, std::plus());
}
Int operator-(Int a, Int b) { return b.is(0) ? a : combine(a, b, Operation::Sub, std::minus()); }
Int operator*(Int a, Int b) {
  return a.is(0) || b.is(1) ? a : b.is(0) ? b : combine(a, b, Operation::Mul, std::multiplies());
}
Int operator/(Int a, Int b) { return b.is(1) ? a : combine(a, b, Operation::UDiv, std::divides()); }
Int operator%(Int a, Int b) { return b.is(1) ? 0 : combine(a, b, Operation::URem, std::modulus()); }

Pointer Pointer::operator+(Int bytes) const {
  Emitter::State &state = emitter->state();
  return bytes.is(0) ? *this : Pointer{emitter, state.ir.CreatePtrAdd(value, state.valueOf(bytes))};
}

Vec operator+(Vec a, Vec b) { return combine(a, b, Operation::FAdd, Operation::Add); }
Vec operator-(Vec a, Vec b) { return combine(a, b, Operation::FSub, Operation::Sub); }
Vec operator*(Vec a, Vec b) { return combine(a, b, Operation::FMul, Operation::Mul); }
Vec operator/(Vec a, Vec b) {
  return combine(a, b, Operation::FDiv,
                 isSignedInteger(a.kind) ? Operation::SDiv : Operation::UDiv);
}
Vec operator^(Vec a, Vec b) { return withValue(a, irOf(a).CreateXor(a.value, b.value)); }
Vec operator&(Vec a, Vec b) { return withValue(a, irOf(a).CreateAnd(a.value, b.value)); }
Vec operator|(Vec a, Vec b) { return withValue(a, irOf(a).CreateOr(a.value, b.value)); }
Vec operator<<(Vec a, Vec bits) { return withValue(a, irOf(a).CreateShl(a.value, bits.value)); }
Vec operator<<(Vec a, int bits) { return a << a.emitter->constantLike(a, bits); }
Vec operator>>(Vec a, int bits) { return a >> a.emitter->constantLike(a, bits); }

Vec operator>>(Vec a, Vec bits) {
  return withValue(a, isSignedInteger(a.kind) ? irOf(a).CreateAShr(a.value, bits.value)
                                              : irOf(a).CreateLShr(a.value, bits.value));
}

Vec isEqual(Vec a, Vec b) {
  auto predicate = isFloat(a.kind) ? llvm::CmpInst::FCMP_OEQ : llvm::CmpInst::ICMP_EQ;
  return maskLike(a, irOf(a).CreateCmp(predicate, a.value, b.value));
}

Vec operator-(Vec a) {
  return withValue(a, isFloat(a.kind) ? irOf(a).CreateFNeg(a.value) : irOf(a).CreateNeg(a.value));
}

Vec operator<(Vec a, Vec b) {
  auto predicate = isFloat(a.kind)           ? llvm::CmpInst::FCMP_OLT
                   : isSignedInteger(a.kind) ? llvm::CmpInst::ICMP_SLT
                                             : llvm::CmpInst::ICMP_ULT;
  return maskLike(a, irOf(a).CreateCmp(predicate, a.value, b.value));
}

Variable::Variable(Vec initial)
    : slot_{initial.emitter, initial.emitter->state().entry.CreateAlloca(initial.value->getType())},
      like_(initial) {
  set(initial);
}

Vec Variable::get() const { return slot_.emitter->load(slot_, like_.kind, like_.lanes); }

void Variable::set(Vec value) const { slot_.emitter->store(slot_, value); }

Emitter::Emitter(const Target &target) : target_(target), state_(std::make_unique<State>()) {
  auto &ir = state_->ir;
  state_->intType = ir.getIntNTy(target.platform.pointerBits());
  auto *signature = llvm::FunctionType::get(
      ir.getVoidTy(), {ir.getPtrTy(), ir.getPtrTy(), ir.getInt64Ty(), ir.getInt64Ty()}, false);
  llvm::Function *function = state_->function = llvm::Function::Create(
      signature, llvm::Function::ExternalLinkage, functionName, state_->module);
  function->addFnAttr(llvm::Attribute::NoUnwind);
  function->addFnAttr("no-builtins");
  function->addFnAttr("target-cpu", target.processor);
  // A processor with AVX2 that does not report `prefetchw` takes it as a no-op.
  function->addFnAttr("target-features",
                      target.features + (target.vectorBytes >= 32 ? ",+prfchw" : ""));
  function->addFnAttr("tune-cpu", "generic");
  for (const char *width : {"prefer-vector-width", "min-legal-vector-width"})
    function->addFnAttr(width, std::to_string(8 * target.vectorBytes));

  state_->entry.SetInsertPoint(state_->newBlock("entry"));
  ir.SetInsertPoint(state_->newBlock("start"));
  state_->entry.SetInsertPoint(state_->entry.CreateBr(ir.GetInsertBlock()));
}

Emitter::~Emitter() = default;

llvm::Module &Emitter::finish() {
  state_->ir.CreateRetVoid();
  return state_->module;
}

Pointer Emitter::argument(size_t index) {
  auto &entry = state_->entry;
  auto &arguments = state_->arguments;
  while (arguments.size() <= index)
    arguments.push_back(entry.CreateLoad(
        entry.getPtrTy(),
        entry.CreateConstGEP1_64(entry.getPtrTy(), state_->function->getArg(0), arguments.size())));
  return {this, arguments[index]};
}

Pointer Emitter::scratch() { return {this, state_->function->getArg(1)}; }
Int Emitter::task() {
  return {this, state_->entry.CreateTrunc(state_->function->getArg(2), state_->intType)};
}
Int Emitter::previousTask() {
  return {this, state_->entry.CreateTrunc(state_->function->getArg(3), state_->intType)};
}

Pointer Emitter::stackBuffer(int64_t bytes) {
  auto &entry = state_->entry;
  llvm::AllocaInst *buffer = entry.CreateAlloca(llvm::ArrayType::get(entry.getInt8Ty(), bytes));
  buffer->setAlignment(llvm::Align(target_.isMicrocontroller ? sizeof(double) : cacheLineBytes));
  return {this, buffer};
}

void Emitter::loop(Int begin, Int end, int64_t step, FunctionRef<void(Int)> body) {
  if (!begin.value && !end.value && end.known <= begin.known + step) {
    if (begin.known < end.known)
      body(begin);
    return;
  }
  auto &ir = state_->ir;
  when(less(begin, end), [&] {
    llvm::BasicBlock *before = ir.GetInsertBlock();
    llvm::BasicBlock *head = state_->newBlock("loop");
    ir.CreateBr(head);
    ir.SetInsertPoint(head);
    llvm::PHINode *position = ir.CreatePHI(state_->intType, 2);
    position->addIncoming(state_->valueOf(begin), before);
    body({this, position});
    llvm::Value *next = ir.CreateNSWAdd(position, state_->valueOf(step));
    position->addIncoming(next, ir.GetInsertBlock());
    llvm::BasicBlock *after = state_->newBlock("loop.end");
    ir.CreateCondBr(less({this, next}, end).value, head, after);
    ir.SetInsertPoint(after);
  });
}

void Emitter::when(Condition condition, FunctionRef<void()> then) {
  when(condition, then, [] {});
}

void Emitter::when(Condition condition, FunctionRef<void()> then, FunctionRef<void()> otherwise) {
  if (const auto *known = llvm::dyn_cast<llvm::ConstantInt>(condition.value))
    return known->isOne() ? then() : otherwise();
  auto &ir = state_->ir;
  llvm::BasicBlock *thenBlock = state_->newBlock("then");
  llvm::BasicBlock *elseBlock = state_->newBlock("else");
  llvm::BasicBlock *after = state_->newBlock("join");
  ir.CreateCondBr(condition.value, thenBlock, elseBlock);
  for (auto [block, emit] : {std::pair(thenBlock, then), std::pair(elseBlock, otherwise)}) {
    ir.SetInsertPoint(block);
    emit();
    ir.CreateBr(after);
  }
  ir.SetInsertPoint(after);
}

void Emitter::call(Pointer function, std::span<const Pointer> pointers,
                   std::span<const Int> integers) {
  std::vector<llvm::Value *> values;
  for (Pointer pointer : pointers)
    values.push_back(pointer.value);
  for (Int integer : integers)
    values.push_back(state_->valueOf(integer));
  std::vector<llvm::Type *> types;
  for (llvm::Value *value : values)
    types.push_back(value->getType());
  state_->ir.CreateCall(llvm::FunctionType::get(state_->ir.getVoidTy(), types, false),
                        function.value, values);
}

Condition Emitter::always() { return {this, state_->ir.getTrue()}; }

Condition Emitter::less(Int a, Int b) {
  return {this, state_->ir.CreateICmpSLT(state_->valueOf(a), state_->valueOf(b))};
}

Condition Emitter::equal(Int a, Int b) {
  return {this, state_->ir.CreateICmpEQ(state_->valueOf(a), state_->valueOf(b))};
}

Condition Emitter::within(Int position, int64_t extent) {
  return {this, state_->ir.CreateICmpULT(state_->valueOf(position), state_->valueOf(extent))};
}

Condition Emitter::both(Condition a, Condition b) {
  return {this, state_->ir.CreateAnd(a.value, b.value)};
}

Int Emitter::select(Condition condition, Int a, Int b) {
  if (const auto *known = llvm::dyn_cast<llvm::ConstantInt>(condition.value))
    return known->isOne() ? a : b;
  if (!a.value && b.is(a.known))
    return a;
  return {this, state_->ir.CreateSelect(condition.value, state_->valueOf(a), state_->valueOf(b))};
}

Pointer Emitter::select(Condition condition, Pointer a, Pointer b) {
  return {this, state_->ir.CreateSelect(condition.value, a.value, b.value)};
}

Int Emitter::min(Int a, Int b) { return select(less(a, b), a, b); }

Vec Emitter::load(Pointer address, ElemKind kind, int lanes) {
  return {this,
          state_->ir.CreateAlignedLoad(state_->typeOf(kind, lanes), address.value,
                                       alignmentOf(kind, target_)),
          kind, lanes};
}

Vec Emitter::loadInOrder(Pointer address, ElemKind kind, int lanes) {
  Vec loaded = load(address, kind, lanes);
  llvm::cast<llvm::LoadInst>(loaded.value)->setVolatile(true);
  return loaded;
}

void Emitter::store(Pointer address, Vec vector) {
  state_->ir.CreateAlignedStore(vector.value, address.value, alignmentOf(vector.kind, target_));
}

void Emitter::prefetch(Pointer address, Intent intent) {
  if (target_.isMicrocontroller)
    return;
  auto &ir = state_->ir;
  llvm::Value *isForWriting = ir.getInt32(intent == Intent::Write);
  llvm::Value *intoLevel2 = ir.getInt32(2);
  llvm::Value *ofData = ir.getInt32(1);
  ir.CreateIntrinsic(llvm::Intrinsic::prefetch, {ir.getPtrTy()},
                     {address.value, isForWriting, intoLevel2, ofData});
}

Vec Emitter::constant(ElemKind kind, int lanes, double number) {
  llvm::Type *type = state_->typeOf(kind, lanes);
  if (isFloat(kind))
    return {this, llvm::ConstantFP::get(type, number), kind, lanes};
  uint64_t bits =
      visitKind(kind, [&]<typename T>(T) { return convert<uint64_t>(convert<T>(number)); });
  return {this, llvm::ConstantInt::get(type, bits, isSignedInteger(kind)), kind, lanes};
}

Vec Emitter::asVector(Int number) {
  auto &ir = state_->ir;
  llvm::Value *wide = ir.CreateSExt(state_->valueOf(number), ir.getInt64Ty());
  return {this, ir.CreateVectorSplat(1, wide), ElemKind::I64, 1};
}

Int Emitter::asInt(Vec single) {
  if (state_->intType->getBitWidth() == 32) {
    single = intrinsic("llvm.smax", single.kind, 1, {single, constantLike(single, INT32_MIN)});
    single = intrinsic("llvm.smin", single.kind, 1, {single, constantLike(single, INT32_MAX)});
    single = cast(single, ElemKind::I32);
  }
  return {this, state_->ir.CreateExtractElement(single.value, uint64_t{0})};
}

Condition Emitter::asCondition(Vec single) {
  return {this, state_->ir.CreateExtractElement(single.value, uint64_t{0})};
}

Vec Emitter::mask(Condition condition, int lanes) {
  return {this, state_->ir.CreateVectorSplat(lanes, condition.value), ElemKind::Bool, lanes};
}

Vec Emitter::insert(Vec vector, int lane, Vec single) {
  auto &ir = state_->ir;
  llvm::Value *element = ir.CreateExtractElement(single.value, uint64_t{0});
  return withValue(vector, ir.CreateInsertElement(vector.value, element, lane));
}

Vec Emitter::shuffle(Vec vector, const std::vector<int> &sources) {
  return {this, state_->ir.CreateShuffleVector(vector.value, sources), vector.kind,
          static_cast<int>(sources.size())};
}

Vec Emitter::shuffle(Vec a, Vec b, const std::vector<int> &sources) {
  return {this, state_->ir.CreateShuffleVector(a.value, b.value, sources), a.kind,
          static_cast<int>(sources.size())};
}

Vec Emitter::slice(Vec vector, int first, int lanes, int step) {
  std::vector<int> sources(lanes);
  for (int lane = 0; lane < lanes; ++lane)
    sources[lane] = first + lane * step;
  return shuffle(vector, sources);
}

Vec Emitter::select(Vec mask, Vec a, Vec b) {
  return withValue(a, state_->ir.CreateSelect(mask.value, a.value, b.value));
}

Vec Emitter::isNaN(Vec vector) {
  return maskLike(vector, state_->ir.CreateFCmpUNO(vector.value, vector.value));
}

Vec Emitter::bitcast(Vec vector, ElemKind kind) {
  auto lanes = static_cast<int>(vector.lanes * byteSize(vector.kind) / byteSize(kind));
  return {this, state_->ir.CreateBitCast(vector.value, state_->typeOf(kind, lanes)), kind, lanes};
}

Vec Emitter::cast(Vec vector, ElemKind kind) {
  llvm::Type *type = state_->typeOf(kind, vector.lanes);
  auto operation = llvm::CastInst::getCastOpcode(vector.value, isSignedInteger(vector.kind), type,
                                                 isSignedInteger(kind));
  return {this, state_->ir.CreateCast(operation, vector.value, type), kind, vector.lanes};
}

Vec Emitter::intrinsic(const char *name, ElemKind kind, int lanes,
                       const std::vector<Vec> &operands) {
  std::vector<llvm::Value *> values;
  for (Vec operand : operands)
    values.push_back(operand.value);
  return {this,
          state_->ir.CreateIntrinsic(state_->typeOf(kind, lanes), intrinsicNamed(name), values),
          kind, lanes};
}

Vec Emitter::wordIntrinsic(const char *name, const std::vector<Vec> &operands) {
  auto &ir = state_->ir;
  std::vector<llvm::Value *> words;
  for (Vec operand : operands)
    words.push_back(ir.CreateBitCast(operand.value, ir.getInt32Ty()));
  llvm::Value *word = ir.CreateIntrinsic(ir.getInt32Ty(), intrinsicNamed(name), words);
  return {this, ir.CreateVectorSplat(1, word), ElemKind::I32, 1};
}

void Emitter::instruction(const char *name, const std::vector<int> &immediates,
                          const std::vector<Pointer> &pointers, const std::vector<Int> &integers) {
  std::vector<llvm::Value *> values;
  for (int immediate : immediates)
    values.push_back(state_->ir.getInt8(immediate));
  for (Pointer pointer : pointers)
    values.push_back(pointer.value);
  for (Int integer : integers)
    values.push_back(state_->valueOf(integer));
  state_->ir.CreateIntrinsic(state_->ir.getVoidTy(), intrinsicNamed(name), values);
}

} // namespace ingot::cpu
