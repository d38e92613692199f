#include "Formats/Preprocess.h"

#include "Encoders.h"
#include "Formats/Safetensors.h"
#include "Testing/Expectations.h"

namespace ingot {
namespace {

using testing::ElementsAre;

TEST(Preprocess, ResizesAndCropsAsTorchvisionDoes) {
  auto expected = readSafetensors("Formats/fixtures/expected.safetensors");
  Preprocessing options = {
      .shortSide = 9, .cropHeight = 8, .cropWidth = 8, .bgr = false, .channelsLast = true};
  for (auto [height, width] : {std::pair{40, 50}, {61, 47}, {5, 7}, {9, 13}, {2, 3000}}) {
    std::string name = "resized " + std::to_string(height) + " " + std::to_string(width);
    EXPECT_EQ(preprocess(pattern(height, width), options).toValues(), expected.at(name).toValues())
        << name;
  }
}

TEST(Preprocess, TheDefaultIsPlanarBgr) {
  Tensor result = preprocess(Tensor::fromValues({ElemKind::U8, {1, 2, 3}}, {1, 2, 3, 4, 5, 6}), {});
  EXPECT_EQ(result.type(), Type(ElemKind::F32, {3, 1, 2}));
  EXPECT_THAT(result.toValues(), ElementsAre(3, 6, 2, 5, 1, 4));
}

TEST(Preprocess, MeanAndStddevFollowTheOutputChannel) {
  Preprocessing options = {.low = -1, .high = 1, .mean = {0.5, 0, 1}, .stddev = {0.25, 1, 4}};
  EXPECT_THAT(preprocess(solid(1, 1, {0, 255, 255}), options).toValues(), ElementsAre(2, 1, -0.5));
}

TEST(Preprocess, ImagenetOfAThinStrip) {
  for (auto [height, width] : {std::pair{1, 30000}, {30000, 1}}) {
    Tensor result = preprocess(solid(height, width, {255, 0, 51}), Preprocessing::imagenet());
    ASSERT_EQ(result.shape(), (Shape{3, 224, 224}));
    EXPECT_NEAR(result.toValues().front(), (1 - 0.485) / 0.229, 1e-6);
    EXPECT_NEAR(result.toValues().back(), (0.2 - 0.406) / 0.225, 1e-6);
  }
}

TEST(Preprocess, EnlargesToCoverTheCrop) {
  Tensor image = pattern(4, 6);
  EXPECT_EQ(preprocess(image, {.cropHeight = 8, .cropWidth = 10}).toValues(),
            preprocess(image, {.shortSide = 8, .cropHeight = 8, .cropWidth = 10}).toValues());
  EXPECT_EQ(preprocess(image, {.shortSide = 2, .cropHeight = 5, .cropWidth = 31}).shape(),
            (Shape{3, 5, 31}));
}

TEST(Preprocess, RefusesBadArguments) {
  EXPECT_ERROR(preprocess(solid(2, 2, {1}), {}), "not u8[2,2,1]");
  EXPECT_ERROR(preprocess(pattern(0, 2), {}), "not u8[0,2,3]");
  EXPECT_ERROR(preprocess(pattern(2, 2), {.shortSide = -1}), "not -1");
  EXPECT_ERROR(preprocess(pattern(2, 2), {.stddev = {1, 0, 1}}), "stddev 0");
}

} // namespace
} // namespace ingot
