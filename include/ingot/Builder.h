#pragma once

#include "ingot/Graph.h"
#include "ingot/Tensor.h"

namespace ingot {

/// How a convolution or a pool slides: one entry for each spatial axis, or none for the default.
struct Window {
  Shape strides;    ///< Default 1.
  Shape padsBefore; ///< Default 0.
  Shape padsAfter;  ///< Default: as `padsBefore`.
  Shape dilations;  ///< Default 1.
};

/// Appends nodes to a Function. Each method checks its operands and throws an Error if they do not
/// fit. Elementwise operands have one element kind and broadcast as in NumPy. A negative axis
/// counts from the last.
class Builder {
public:
  explicit Builder(Function &function) : graph_(function.graph()) {}
  explicit Builder(Graph &graph) : graph_(graph) {}

  Value input(const std::string &name, const Type &type);
  void output(const std::string &name, Value value);
  /// Shares the tensor's elements, which must not change until the Function is compiled.
  Value constant(Tensor tensor);
  Value scalar(ElemKind kind, double number);
  /// A constant that training changes.
  Value parameter(const std::string &name, Tensor tensor);

  /// Names `value`, which is how a profile finds it. The nodes added since the last name become
  /// the layer of that name, in errors, timings and PrecisionConfig.
  Value name(const std::string &name, Value value);

  Value add(Value a, Value b);
  Value sub(Value a, Value b);
  Value mul(Value a, Value b);
  Value div(Value a, Value b);
  Value max(Value a, Value b);
  Value min(Value a, Value b);
  Value neg(Value x);
  Value abs(Value x);
  Value sqrt(Value x);
  Value exp(Value x);
  /// To the nearest integer, and ties to even.
  Value round(Value x);
  Value relu(Value x);
  Value cast(Value x, ElemKind kind);

  Value reshape(Value x, Shape shape);
  /// Axis i of the result is axis `permutation[i]` of `x`.
  Value transpose(Value x, Shape permutation);
  Value pad(Value x, Shape before, Shape after, double fill = 0);

  Value reduceSum(Value x, Shape axes, bool keepAxes = false);
  Value reduceMax(Value x, Shape axes, bool keepAxes = false);
  Value reduceMin(Value x, Shape axes, bool keepAxes = false);
  Value mean(Value x, Shape axes, bool keepAxes = false);
  Value softmax(Value x, int64_t axis = -1);

  /// `x` is [batch, spatial..., channels]; `weights` is [outputs, spatial..., channels / groups].
  Value conv(Value x, Value weights, Window window = {}, int64_t groups = 1);
  /// `x` is [batch, spatial..., channels]; `size` has one entry for each spatial axis.
  Value maxPool(Value x, Shape size, Window window = {});
  /// `a` is [..., M, K]; `b` is [K, N], or [..., K, N] with the same leading axes.
  Value matmul(Value a, Value b);
  /// With stored statistics. The four vectors lie along `axis`.
  Value batchNorm(Value x, Value scale, Value bias, Value mean, Value variance,
                  double epsilon = 1e-5, int64_t axis = -1);

  // complex64 can be added, subtracted, multiplied, divided, negated, summed and moved. `cast`
  // makes it from real numbers, and keeps its real part.
  Value complex(Value real, Value imaginary);
  Value real(Value z);
  Value imaginary(Value z);
  Value conjugate(Value z);

  /// The discrete Fourier transform of complex64, along axes of any length. As in NumPy, only the
  /// inverse divides by the number of points.
  Value fft(Value z, Shape axes);
  Value inverseFft(Value z, Shape axes);
  /// From f32. Of the n frequencies along the last of `axes`, it keeps the first n / 2 + 1.
  Value realFft(Value x, Shape axes);
  /// `length` is that n.
  Value inverseRealFft(Value z, Shape axes, int64_t length);

  /// In training, zeroes each element with the probability `rate` and scales up the others.
  /// Otherwise it changes nothing.
  Value dropout(Value x, double rate);
  /// The mean over the batch, for `logits` of [batch, classes] and integer `labels` of [batch].
  Value softmaxCrossEntropy(Value logits, Value labels);
  /// Half the sum of the squares.
  Value l2Loss(Value x);

  /// saturate(round(x / scale) + zeroPoint), in the kind of `zeroPoint`.
  Value quantize(Value x, Value scale, Value zeroPoint);
  /// (x - zeroPoint) * scale, in the kind of `scale`.
  Value dequantize(Value x, Value scale, Value zeroPoint);

  // For Ingot's own use.
  Graph &graph() { return graph_; }

private:
  Graph &graph_;
};

// These append to the Function that holds their operands.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);

} // namespace ingot
