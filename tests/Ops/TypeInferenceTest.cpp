#include "Testing/Expectations.h"
#include "ingot/Builder.h"

namespace ingot {
namespace {

using enum ElemKind;

TEST(TypeInference, SaysWhatDoesNotFit) {
  Function function("f");
  Builder b(function);
  int count = 0;
  auto of = [&](Shape shape, ElemKind kind = F32) {
    return b.input(std::to_string(count++), {kind, std::move(shape)});
  };
  Value image = of({1, 4, 4, 6});
  EXPECT_ERROR(of({2}) + of({3}), "Add(f32[2], f32[3]): the shapes do not broadcast");
  EXPECT_ERROR(of({2}) + of({2}, F16), "kinds differ");
  EXPECT_ERROR(b.sqrt(of({2}, I32)), "needs floating point");
  EXPECT_ERROR(b.conv(image, of({8, 3, 3, 5})), "need 6 input channels");
  EXPECT_ERROR(b.conv(image, of({8, 3, 3, 2}), {}, 3), "3 groups");
  EXPECT_ERROR(b.conv(image, of({8, 5, 5, 6})), "larger than the padded input");
  EXPECT_ERROR(b.conv(image, of({8, 1, 1, 6}), {.strides = {0, 1}}), "strides");
  EXPECT_ERROR(b.maxPool(image, {2}), "one entry for each spatial axis");
  EXPECT_ERROR(b.matmul(of({2, 3}), of({4, 2})), "inner dimensions");
  EXPECT_ERROR(b.matmul(of({1, 70000}, U8), of({70000, 1}, I8)), "could overflow");
  EXPECT_ERROR(b.transpose(image, {0, 1, 1, 2}), "no permutation");
  EXPECT_ERROR(b.reshape(image, {5}), "another size");
  EXPECT_ERROR(b.pad(of({2}), {-1}, {0}), "negative");
  EXPECT_ERROR(b.reduceSum(image, {1, -3}), "listed twice");
  EXPECT_ERROR(b.softmax(image, 4), "no axis 4");
  EXPECT_ERROR(b.batchNorm(image, of({6}), of({6}), of({6}), of({1})), "vectors of 6");
}

} // namespace
} // namespace ingot
