#include "Formats/Image.h"

#include "Encoders.h"
#include "Formats/Safetensors.h"
#include "Tensor/Compare.h"
#include "Testing/Expectations.h"
#include "Testing/ScratchFolder.h"

#include <png.h>

#include <thread>

namespace ingot {
namespace {

using testing::ElementsAre;

const std::string fixtures = "Formats/fixtures/";

Tensor decode(std::string_view bytes) { return readImage(ScratchFolder().write("x.jpg", bytes)); }

auto isNear(const Tensor &expected, double tolerance) {
  return testing::Pointwise(testing::DoubleNear(tolerance), expected.toValues());
}

TEST(Image, DecodesAsPillowDoes) {
  auto expected = readSafetensors(fixtures + "expected.safetensors");
  for (const char *name : {"subsampled.jpg", "progressive.jpg", "interlaced.gif"})
    EXPECT_TRUE(identical(readImage(fixtures + name), expected.at(name))) << name;
}

TEST(Image, LosslessFormatsAreExactAndUprightUnderAnyExtension) {
  for (const char *name :
       {"plain.bmp", "padded.bmp", "plain.gif", "plain.webp", "turned.png", "turned.webp"})
    EXPECT_TRUE(identical(decode(readFile(fixtures + name)), pattern(17, 11))) << name;
}

TEST(Image, TransparencyShowsWhite) {
  std::vector<double> expected = pattern(17, 11).toValues();
  for (double &value : expected)
    value = 0.2 * value + 0.8 * 255;
  EXPECT_THAT(readImage(fixtures + "alpha.webp").toValues(),
              testing::Pointwise(testing::DoubleNear(0.5), expected));
}

TEST(Image, EveryKindOfPng) {
  auto values = [](const PngRow &row) { return decode(encodePng(row)).toValues(); };
  EXPECT_THAT(values({2, 1, PNG_COLOR_TYPE_GRAY, {0x80}}), ElementsAre(255, 255, 255, 0, 0, 0));
  EXPECT_THAT(values({2, 8, PNG_COLOR_TYPE_GRAY, {7, 9}, {}, {}, 9}),
              ElementsAre(7, 7, 7, 255, 255, 255));
  EXPECT_THAT(values({1, 16, PNG_COLOR_TYPE_GRAY, {0x40, 0x40}}), ElementsAre(64, 64, 64));
  EXPECT_THAT(values({1, 8, PNG_COLOR_TYPE_GA, {100, 51}}), ElementsAre(224, 224, 224));
  EXPECT_THAT(values({1, 16, PNG_COLOR_TYPE_RGB, {1, 1, 2, 2, 255, 255}}), ElementsAre(1, 2, 255));
  EXPECT_THAT(values({1, 8, PNG_COLOR_TYPE_RGBA, {0, 100, 255, 51}}), ElementsAre(204, 224, 255));
  EXPECT_THAT(values({2, 4, PNG_COLOR_TYPE_PALETTE, {0x10}, {1, 2, 3, 4, 5, 6}, {0}}),
              ElementsAre(4, 5, 6, 255, 255, 255));
  PngRow interlaced = {9, 8, PNG_COLOR_TYPE_GRAY, std::vector<uint8_t>(9, 5)};
  interlaced.interlaced = true;
  EXPECT_TRUE(identical(decode(encodePng(interlaced, 9)), solid(9, 9, {5, 5, 5})));
}

TEST(Image, GreyAndCmykJpegs) {
  EXPECT_TRUE(identical(decode(encodeJpeg(solid(8, 8, {77}))), solid(8, 8, {77, 77, 77})));
  Tensor inks = solid(8, 8, {255, 100, 0, 204});
  for (const JpegOptions &options : {JpegOptions{}, {.ycck = true}, {.profile = "unusable"}})
    EXPECT_THAT(decode(encodeJpeg(inks, options)).toValues(), isNear(solid(8, 8, {204, 80, 0}), 1));
  // 20% of black leaves an L* of 80, which is 198 in sRGB.
  EXPECT_THAT(decode(encodeJpeg(inks, {.profile = greyPressProfile()})).toValues(),
              isNear(solid(8, 8, {198, 198, 198}), 3));
}

TEST(Image, AllEightOrientations) {
  Tensor stored = Tensor::fromValues({ElemKind::U8, {2, 3, 1}}, {40, 80, 120, 160, 200, 240});
  std::vector<std::vector<int>> upright = {
      {1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1}, {4, 5, 6, 1, 2, 3},
      {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3}, {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (uint8_t orientation = 1; orientation <= 8; ++orientation) {
    Tensor image = decode(encodeJpeg(stored, {.orientation = orientation}));
    ASSERT_EQ(image.shape(), (orientation < 5 ? Shape{2, 3, 3} : Shape{3, 2, 3}));
    for (int pixel = 0; pixel < 6; ++pixel)
      EXPECT_NEAR(image.toValues()[pixel * 3], upright[orientation - 1][pixel] * 40, 2)
          << +orientation;
  }
}

TEST(Image, APhotographFromAPhone) {
  Tensor image = decode(encodeJpeg(solid(3024, 4032, {90, 90, 90}), {.orientation = 6}));
  EXPECT_TRUE(identical(image, solid(4032, 3024, {90, 90, 90})));
}

TEST(Image, NamesMeanNothing) {
  ScratchFolder folder;
  for (const char *name : {"it's.png", "a[0].jpg", "png:x", "café 猫", "%d|*.gif"})
    EXPECT_EQ(readImage(folder.write(name, encodeJpeg(pattern(2, 3)))).shape(), (Shape{2, 3, 3}));
}

TEST(Image, HarmlessFlawsPassInSilence) {
  std::string jpeg = encodeJpeg(pattern(16, 16));
  Tensor expected = decode(jpeg);
  testing::internal::CaptureStderr();
  EXPECT_TRUE(identical(decode(jpeg + "trailer"), expected));
  EXPECT_TRUE(identical(decode(encodeJpeg(pattern(16, 16), {.orientation = 99})), expected));
  jpeg.insert(jpeg.size() - 2, 100, '\0')
      .insert(jpeg.find("\xff\xdb"), "stray bytes in the header");
  EXPECT_TRUE(identical(decode(jpeg), expected));
  std::string png = encodePng({1, 8, PNG_COLOR_TYPE_GRAY, {7}});
  png.insert(png.find("IDAT") - 4, std::string("\0\0\0\1tEXt?bad!", 13));
  EXPECT_THAT(decode(png).toValues(), ElementsAre(7, 7, 7));
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Image, EveryFormatNoticesACut) {
  testing::internal::CaptureStderr();
  for (const char *name : {"subsampled.jpg", "progressive.jpg", "turned.png", "plain.bmp",
                           "interlaced.gif", "plain.webp"}) {
    std::string bytes = readFile(fixtures + name);
    for (size_t tenths = 1; tenths < 10; ++tenths)
      EXPECT_ERROR(decode(bytes.substr(0, bytes.size() * tenths / 10)), "x.jpg: ") << name;
  }
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(Image, RefusesWhatIsNotAWholeImage) {
  EXPECT_ERROR(readImage("absent.png"), "absent.png: cannot open");
  EXPECT_ERROR(decode(""), "x.jpg: is empty");
  EXPECT_ERROR(decode("<svg/>"), "x.jpg: is not a JPEG");
  EXPECT_ERROR(decode("....ftypheic"), "HEIC is not supported");
  std::string jpeg = encodeJpeg(pattern(64, 64));
  EXPECT_ERROR(decode(std::string(jpeg).erase(2000, 2000)), "Corrupt JPEG data");
  EXPECT_ERROR(decode(std::string(jpeg).insert(2000, jpeg.substr(2000, 2000))),
               "Corrupt JPEG data");
  EXPECT_ERROR(decode(jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60")),
               "60000x60000 is more than the limit of 250 million pixels");
  std::string png = readFile(fixtures + "turned.png");
  png[png.size() / 2] ^= 1;
  EXPECT_ERROR(decode(png), "cannot decode this PNG");
}

TEST(Image, ThreadsReadAtOnce) {
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread)
    threads.emplace_back([] {
      for (const std::string &path : listImages(fixtures))
        EXPECT_EQ(readImage(path).shape()[0], 17);
    });
}

TEST(Image, ListsByExtensionOrContent) {
  ScratchFolder folder;
  EXPECT_ERROR(listImages(folder / "absent"), "absent: cannot list");
  std::filesystem::create_directory(folder / "folder.jpg");
  std::string jpeg = encodeJpeg(pattern(1, 1));
  folder.write(".hidden.jpg", jpeg);
  folder.write("labels.csv", "BMW 3 series.jpg,1\nBMW 5 series.jpg,2\n");
  folder.write("Thumbs.db", "\xd0\xcf\x11\xe0");
  EXPECT_ERROR(listImages(folder.path()), "holds no image");
  std::vector<std::string> expected = {folder.write("a", jpeg), folder.write("b.JPG", "damaged"),
                                       folder.write("c.dat", jpeg)};
  EXPECT_EQ(listImages(folder.path()), expected);
}

} // namespace
} // namespace ingot
