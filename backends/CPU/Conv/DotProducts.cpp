#include "CPU/Conv/DotProducts.h"

#include "CPU/Functions.h"

namespace ingot::cpu {
namespace {

using enum ElemKind;
using Dot = Target::DotInstruction;

bool isPlain(const Emitter &k) { return k.target().isEmulated || k.target().dot == Dot::None; }

bool isWide(Vec vector) { return vector.lanes * byteSize(vector.kind) == 64; }

/// In a form that LLVM finds an instruction for, where there is one.
Vec plainPairProducts(Vec x, Vec w) {
  Emitter &k = *x.emitter;
  Vec wideX = k.cast(x, I32);
  Vec products = wideX * k.cast(w, I32);
  Vec even = k.slice(products, 0, products.lanes / 2, 2);
  return even + k.slice(products, 1, products.lanes / 2, 2);
}

Vec addSingleProducts(Vec sum, Vec x, Vec w) {
  Emitter &k = *x.emitter;
  if (!isPlain(k) && k.target().dot == Dot::Smlal)
    return sum + k.intrinsic("llvm.aarch64.neon.smull", I32, sum.lanes, {w, x});
  Vec wideX = k.cast(x, I32);
  return sum + wideX * k.cast(w, I32);
}

Vec addPlainByteProducts(Vec sum, Vec x, Vec w) {
  Emitter &k = *x.emitter;
  Vec xPairs = k.bitcast(x, x.kind == U8 ? U16 : I16);
  Vec wPairs = k.bitcast(w, I16);
  Vec lowBytes = x.kind == U8 ? xPairs & k.constantLike(xPairs, 0xff) : (xPairs << 8) >> 8;
  Vec even = plainPairProducts(k.bitcast(lowBytes, I16), (wPairs << 8) >> 8);
  return sum + even + plainPairProducts(k.bitcast(xPairs >> 8, I16), wPairs >> 8);
}

/// The even bytes of one word, and then the odd ones, are widened to pairs of i16.
Vec addByteProductsInPairs(Vec sum, Vec x, Vec w) {
  Emitter &k = *x.emitter;
  auto widened = [&](const char *instruction, Vec bytes, int rotation) {
    Vec word = k.bitcast(bytes, U32);
    return k.wordIntrinsic(
        instruction,
        {k.intrinsic("llvm.fshr", U32, 1, {word, word, k.constantLike(word, rotation)})});
  };
  for (int rotation : {0, 8})
    sum = k.wordIntrinsic("llvm.arm.smlad", {widened("llvm.arm.uxtb16", x, rotation),
                                             widened("llvm.arm.sxtb16", w, rotation), sum});
  return sum;
}

Vec addByteProducts(Vec sum, Vec x, Vec w) {
  Emitter &k = *x.emitter;
  switch (isPlain(k) ? Dot::None : k.target().dot) {
  case Dot::Vpdpbusd:
    return k.intrinsic(isWide(x) ? "llvm.x86.avx512.vpdpbusd.512" : "llvm.x86.avx512.vpdpbusd.256",
                       I32, sum.lanes, {sum, k.bitcast(x, I32), k.bitcast(w, I32)});
  case Dot::Sdot:
    return k.intrinsic("llvm.aarch64.neon.sdot", I32, sum.lanes, {sum, w, x});
  case Dot::Usdot:
    return k.intrinsic("llvm.aarch64.neon.usdot", I32, sum.lanes, {sum, x, w});
  case Dot::Smlad:
    return addByteProductsInPairs(sum, x, w);
  default:
    return addPlainByteProducts(sum, x, w);
  }
}

Vec addPairProducts(Vec sum, Vec x, Vec w) {
  Emitter &k = *x.emitter;
  if (isPlain(k) || k.target().dot != Dot::Vpdpbusd)
    return sum + pairProducts(x, w);
  return k.intrinsic(isWide(x) ? "llvm.x86.avx512.vpdpwssd.512" : "llvm.x86.avx512.vpdpwssd.256",
                     I32, sum.lanes, {sum, k.bitcast(x, I32), k.bitcast(w, I32)});
}

Vec addBf16Products(Vec sum, Vec x, Vec w) {
  Emitter &k = *x.emitter;
  if (!isPlain(k))
    return k.intrinsic("llvm.x86.avx512bf16.dpbf16ps.512", F32, sum.lanes,
                       {sum, k.bitcast(x, BF16), k.bitcast(w, BF16)});
  auto odd = [&](Vec pairs) { return k.bitcast(k.bitcast(pairs, U32) >> 16 << 16, F32); };
  auto even = [&](Vec pairs) { return k.bitcast(k.bitcast(pairs, U32) << 16, F32); };
  Vec oddX = odd(x);
  sum = multiplyAdd(oddX, odd(w), sum);
  Vec evenX = even(x);
  return multiplyAdd(evenX, even(w), sum);
}

} // namespace

Vec pairProducts(Vec x, Vec w) {
  Emitter &k = *x.emitter;
  if (isPlain(k))
    return plainPairProducts(x, w);
  return k.intrinsic(isWide(x) ? "llvm.x86.avx512.pmaddw.d.512" : "llvm.x86.avx2.pmadd.wd", I32,
                     x.lanes / 2, {x, w});
}

Vec bytePairProducts(Vec x, Vec w) {
  Emitter &k = *x.emitter;
  if (!isPlain(k))
    return k.intrinsic(isWide(x) ? "llvm.x86.avx512.pmaddubs.w.512" : "llvm.x86.avx2.pmadd.ub.sw",
                       I16, x.lanes / 2, {x, w});
  Vec sums = plainPairProducts(x, w);
  sums = k.intrinsic("llvm.smax", I32, sums.lanes, {sums, k.constantLike(sums, INT16_MIN)});
  sums = k.intrinsic("llvm.smin", I32, sums.lanes, {sums, k.constantLike(sums, INT16_MAX)});
  return k.cast(sums, I16);
}

Vec addWordProducts(Vec sum, Vec x, Vec w) {
  if (sum.kind == F32)
    return addBf16Products(sum, x, w);
  if (x.lanes == sum.lanes)
    return addSingleProducts(sum, x, w);
  return x.kind == I16 ? addPairProducts(sum, x, w) : addByteProducts(sum, x, w);
}

} // namespace ingot::cpu
