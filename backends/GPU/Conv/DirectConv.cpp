// A thread sums a few channels of a few pixels straight from x. A block keeps the weights of its
// channels in shared memory, where neighbouring channels lie side by side.

#include "GPU/Conv/PlainConv.h"
#include "GPU/Grids.h"
#include "Support/Arithmetic.h"

#include <algorithm>

namespace ingot::gpu {
namespace {

constexpr int64_t sharedBytes = 32 << 10;

class DirectConv {
public:
  explicit DirectConv(const ConvStep &step)
      : step_(step), p_(step.problem()), k_(step.target, step.arguments),
        isDepthwise_(p_.inputsPerGroup == 1 && p_.outputsPerGroup == 1),
        lanes_(largestPowerDividing(isDepthwise_ ? p_.groups : p_.outputsPerGroup, 4)),
        inputsPerLoad_(largestPowerDividing(p_.inputsPerGroup, 4)),
        depth_(p_.taps() * p_.inputsPerGroup), pixels_(p_.images * p_.pixelsPerImage()),
        vectors_(p_.outputChannels() / lanes_) {
    while (vectorsPerBlock_ > 0 &&
           (vectorsPerBlock_ >= 2 * vectors_ ||
            depth_ * channelsPerBlock() * byteSize(p_.sumKind()) > sharedBytes))
      vectorsPerBlock_ /= 2;
    while (pixelsPerThread_ > 1 &&
           pixels_ * vectors_ / pixelsPerThread_ < threadsToFill(step.target))
      pixelsPerThread_ /= 2;
  }

  bool fits() const { return vectorsPerBlock_ > 0; }

  Launch generate(const LoopNest &epilogue) {
    Shape blocks = {ceilDiv(pixels_, pixelsPerBlock()), ceilDiv(vectors_, vectorsPerBlock_)};
    k_.line("SHARED {} weights[{}][{}];", typeOf(p_.sumKind()), depth_, channelsPerBlock());
    block_ = unflatten(k_, "BLOCK_X", blocks);
    thread_ = unflatten(k_, "THREAD", Shape{threadsPerVector(), vectorsPerBlock_});
    stageWeights();
    Clamped vector =
        clamp(k_, "vector", fmt::format("{} * {} + {}", block_[1], vectorsPerBlock_, thread_[1]),
              blocks[1] * vectorsPerBlock_, vectors_);
    Text channel = k_.define("Index", "channel", fmt::format("{} * {}", vector.value, lanes_));
    declareSums(k_, p_.sumKind(), pixelsPerThread_, lanes_);
    accumulate(channel);
    storeSums(k_, epilogue, pixelsPerThread_, lanes_, [&](const Text &row) {
      Clamped pixel = pixelAt(row);
      SumVector sums{pixel.value, channel, both(pixel.isValid, vector.isValid), {}};
      for (int lane = 0; lane < lanes_; ++lane)
        sums.sums.push_back(fmt::format("sums[{}][{}]", row, lane));
      return sums;
    });
    return k_.finish({.blocks = {product(blocks), 1, 1}, .threads = mostThreads});
  }

private:
  int64_t channelsPerBlock() const { return vectorsPerBlock_ * lanes_; }
  int64_t threadsPerVector() const { return mostThreads / vectorsPerBlock_; }
  int64_t pixelsPerBlock() const { return threadsPerVector() * pixelsPerThread_; }

  Clamped pixelAt(const Text &row) {
    return clamp(k_, "pixel",
                 fmt::format("{} * {} + {} * {} + {}", block_[0], pixelsPerBlock(), thread_[0],
                             pixelsPerThread_, row),
                 roundUp(pixels_, pixelsPerBlock()), pixels_);
  }

  void stageWeights() {
    int64_t count = depth_ * channelsPerBlock();
    k_.block(fmt::format("for (Index next = THREAD; next < {}; next += {})", count, mostThreads),
             [&] {
               std::vector<Text> at = unflatten(k_, "next", Shape{depth_, channelsPerBlock()});
               Clamped channel = clamp(
                   k_, "channel", fmt::format("{} * {} + {}", block_[1], channelsPerBlock(), at[1]),
                   roundUp(p_.outputChannels(), channelsPerBlock()), p_.outputChannels());
               k_.line("weights[{}][{}] = {};", at[0], at[1],
                       loadElement(k_, step_.weights(), step_.arguments[step_.weights()].kind(),
                                   fmt::format("{} * {} + {}", channel.value, depth_, at[0])));
             });
    k_.line("BARRIER();");
  }

  /// An element of padded x, by image, position of the output, tap and channel.
  Expression paddedInput() const {
    size_t rank = p_.input.size();
    Shape shape = p_.input;
    shape.push_back(p_.inputChannels());
    Index strides = stridesOf(shape);
    Term::Load load{step_.x(), {0, Index(2 * rank + 2)}, {}};
    load.address.strides.front() = product(shape);
    load.address.strides.back() = 1;
    for (size_t axis = 0; axis < rank; ++axis) {
      Affine position{-p_.window.padsBefore[axis], Index(2 * rank + 2)};
      position.strides[1 + axis] = p_.window.strides[axis];
      position.strides[1 + rank + axis] = p_.window.dilations[axis];
      load.address.offset += position.offset * strides[axis];
      for (size_t index : {1 + axis, 1 + rank + axis})
        load.address.strides[index] = position.strides[index] * strides[axis];
      if (p_.window.padsBefore[axis] > 0 || p_.window.padsAfter[axis] > 0)
        load.bounds.push_back({position, p_.input[axis]});
    }
    return {{p_.kind, load},
            {p_.kind, Term::Guard{load.bounds, 0, static_cast<double>(p_.padValue)}}};
  }

  void accumulate(const Text &channel) {
    Expression input = paddedInput();
    Shape outputs = p_.output;
    outputs.insert(outputs.begin(), p_.images);
    Shape steps = p_.size;
    steps.push_back(p_.inputsPerGroup / inputsPerLoad_);
    if (int64_t count = product(steps); count > 1 && k_.target().isCuda())
      k_.line("#pragma unroll {}", largestPowerDividing(count, 2) == 2 ? 2 : 3);
    k_.loop("step", product(steps), [&](const Text &step) {
      std::vector<Text> tap = unflatten(k_, step, steps);
      tap.back() = k_.define("Index", "input",
                             fmt::format("{} / {} * {} + {} * {}", channel, p_.outputsPerGroup,
                                         p_.inputsPerGroup, tap.back(), inputsPerLoad_));
      k_.unrolled("row", pixelsPerThread_, [&](const Text &row) {
        std::vector<Text> at = unflatten(k_, pixelAt(row).value, outputs);
        at.insert(at.end(), tap.begin(), tap.end());
        Positions positions{at, at.size() - 1, isDepthwise_ ? lanes_ : inputsPerLoad_};
        multiply(Formula(k_, input, positions).evaluate(), step, row);
      });
    });
  }

  void multiply(const Lanes &x, const Text &step, const Text &row) {
    for (int input = 0; input < inputsPerLoad_; ++input) {
      for (int lane = 0; lane < lanes_; ++lane) {
        Text sum = fmt::format("sums[{}][{}]", row, lane);
        Text weight = fmt::format("weights[{} * {} + {}][{} * {} + {}]", step, inputsPerLoad_,
                                  input, thread_[1], lanes_, lane);
        k_.line("{} = {};", sum,
                multiplyAdd(p_.sumKind(), x[isDepthwise_ ? lane : input], weight, sum));
      }
    }
  }

  const ConvStep &step_;
  const ConvProblem &p_;
  Writer k_;
  bool isDepthwise_;
  /// Output channels of a thread, which are of one group unless the layer is depthwise.
  int lanes_;
  int inputsPerLoad_;
  int64_t depth_, pixels_, vectors_;
  int64_t vectorsPerBlock_ = 8;
  int pixelsPerThread_ = 4;
  /// Along the pixels, and along the channels.
  std::vector<Text> block_, thread_;
};

} // namespace

std::optional<Candidate> generateDirectConv(const ConvStep &step, const LoopNest &epilogue) {
  DirectConv conv(step);
  if (!conv.fits())
    return std::nullopt;
  return Candidate{.method = "direct", .launches = {conv.generate(epilogue)}};
}

} // namespace ingot::gpu
