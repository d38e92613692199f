#pragma once

#include "Testing/SmallClassifier.h"
#include "tools/ToolTest.h"

#include <fmt/format.h>
#include <png.h>

namespace ingot {

/// Its folder has the model small.ingot, and folders of red, green and blue images.
class TrainBench : public ToolTest {
protected:
  using Numbers = std::vector<double>;

  TrainBench() : ToolTest("train-bench") {
    writeModel("small.ingot", 3, 0.1);
    paintFolder("train", 9);
    paintFolder("val", 3);
  }

  /// For batches of 2, and ending in a softmax.
  void writeModel(const std::string &name, int64_t classes, double dropout = 0) const {
    Module module;
    Builder b(module.addFunction("small"));
    b.output("scores", b.softmax(smallClassifier(b, 2, classes, dropout)));
    folder.write(name, toText(module));
  }

  void paintFolder(const std::string &name, int imagesOfEach) {
    for (int channel = 0; const char *colour : {"red", "green", "blue"}) {
      makeFolder(folder / name + "/" + colour);
      for (int index = 0; index < imagesOfEach; ++index)
        paint(fmt::format("{}/{}/{}.png", name, colour, index), channel);
      ++channel;
    }
  }

  /// Noise that is brighter in one channel.
  void paint(const std::string &name, int channel) {
    png_image image{
        .version = PNG_IMAGE_VERSION, .width = 12, .height = 10, .format = PNG_FORMAT_RGB};
    std::vector<uint8_t> values(PNG_IMAGE_SIZE(image));
    for (int index = 0; uint8_t &value : values)
      value = random_.integer(0, 127) + (index++ % 3 == channel ? 128 : 0);
    ASSERT_TRUE(
        png_image_write_to_file(&image, (folder / name).c_str(), 0, values.data(), 0, nullptr));
  }

  Numbers lossesWith(const std::string &flags) const { return runForJson(flags)["losses"]; }

  static auto near(const Numbers &expected, double tolerance = 1e-4) {
    return testing::Pointwise(testing::DoubleNear(tolerance), expected);
  }

  /// The Interpreter starts soonest, for the tests that are not about kernels.
  const std::string onCpu = "--model=small.ingot ";
  const std::string small = onCpu + "--backend=Interpreter ";

private:
  Random random_{1};
};

} // namespace ingot
