// RNN, GRU and LSTM, unrolled over time.
#include "Onnx/Operators.h"
#include "Onnx/Operators/RequireShape.h"

#include <algorithm>

namespace ingot::onnx {
namespace {

/// Every step adds nodes to the graph.
constexpr int64_t mostSteps = 4096;

using Activation = std::function<Value(Value)>;

/// An attribute's numbers, which go in order to the activations that take one.
class ParameterQueue {
public:
  ParameterQueue(Call &call, const std::string &attribute)
      : attribute_(attribute), numbers_(call.reals(attribute)) {}

  double next(std::optional<double> byDefault = std::nullopt) {
    if (taken_ < numbers_.size())
      return numbers_[taken_++];
    require(byDefault.has_value(), "{} has too few numbers", attribute_);
    return *byDefault;
  }

private:
  std::string attribute_;
  std::vector<double> numbers_;
  size_t taken_ = 0;
};

/// `x`, but `replacement` where that is negative.
Value belowZero(Value x, Value replacement) { return select(less(x, 0), replacement, x); }

Activation activationNamed(const std::string &name, ParameterQueue &alphas, ParameterQueue &betas) {
  if (name == "Sigmoid")
    return [](Value x) { return sigmoid(x); };
  if (name == "Tanh")
    return [](Value x) { return tanh(x); };
  if (name == "Relu")
    return [](Value x) { return maximum(x, 0); };
  if (name == "Softsign")
    return [](Value x) { return x / (abs(x) + 1); };
  if (name == "Softplus")
    return [](Value x) { return softplus(x); };
  if (name == "LeakyRelu")
    return [alpha = alphas.next(0.01)](Value x) { return belowZero(x, x * alpha); };
  if (name == "ThresholdedRelu")
    return [alpha = alphas.next(1)](Value x) { return select(less(x, alpha), 0, x); };
  if (name == "Elu")
    return [alpha = alphas.next(1)](Value x) { return belowZero(x, expm1(x) * alpha); };
  if (name == "Affine")
    return [alpha = alphas.next(1), beta = betas.next(0)](Value x) { return x * alpha + beta; };
  if (name == "ScaledTanh")
    return [alpha = alphas.next(), beta = betas.next()](Value x) { return tanh(x * beta) * alpha; };
  if (name == "HardSigmoid")
    return [alpha = alphas.next(0.2), beta = betas.next(0.5)](Value x) {
      return clamp(x * alpha + beta, 0, 1);
    };
  unsupported("the activation {}", quote(name));
}

/// One direction of a layer. Each matrix and bias has its gates side by side along the last axis.
struct Direction {
  int64_t index = 0;
  int64_t hiddenSize = 0;
  Value recurrence;
  Value recurrenceBias;
  std::vector<Activation> activations;

  Value gates(Value all, int64_t first, int64_t count = 1) const {
    return slice(all, -1, first * hiddenSize, count * hiddenSize);
  }
  /// This direction's part of an operand.
  Value partOf(Value operand) const { return widened(squeeze(slice(operand, 0, index, 1), 0)); }
};

/// The next state, from the last one and the input's share of the gates. A state starts with the
/// hidden values.
using Step = std::function<Values(Value fromInput, const Values &state)>;

/// What tells the three operators apart.
struct Cell {
  int64_t gateCount;
  size_t stateCount;
  std::vector<std::string> defaultActivations;
  Step (*makeStep)(Call &, const Direction &);
};

Step simpleStep(Call &, const Direction &d) {
  return [d](Value fromInput, const Values &state) -> Values {
    return {d.activations[0](fromInput + matrixProduct(state[0], d.recurrence) + d.recurrenceBias)};
  };
}

Step gruStep(Call &call, const Direction &d) {
  enum { Update, Reset, Candidate };
  bool resetsProduct = call.flag("linear_before_reset");
  int64_t gatesAtOnce = resetsProduct ? 3 : 2;
  Value recurrence = d.gates(d.recurrence, 0, gatesAtOnce);
  Value bias = d.gates(d.recurrenceBias, 0, gatesAtOnce);
  Value candidateRecurrence = d.gates(d.recurrence, Candidate);
  Value candidateBias = d.gates(d.recurrenceBias, Candidate);
  return [=](Value fromInput, const Values &state) -> Values {
    Value hidden = state[0];
    Value fromState = matrixProduct(hidden, recurrence) + bias;
    Value both = d.gates(fromInput, 0, 2);
    both = d.activations[0](both + d.gates(fromState, 0, 2));
    Value update = d.gates(both, Update);
    Value reset = d.gates(both, Reset);
    Value recalled = resetsProduct
                         ? reset * d.gates(fromState, Candidate)
                         : matrixProduct(reset * hidden, candidateRecurrence) + candidateBias;
    Value candidate = d.activations[1](d.gates(fromInput, Candidate) + recalled);
    Value kept = update * hidden;
    return {kept + (1 - update) * candidate};
  };
}

Step lstmStep(Call &call, const Direction &d) {
  enum { In, Out, Forget, Candidate };
  bool isCoupled = call.flag("input_forget");
  Value peepholes = call.optionalInput(7);
  if (peepholes) {
    requireShape("P", peepholes, {extent(call.input(1), 0), 3 * d.hiddenSize});
    peepholes = d.partOf(peepholes);
  }
  return [=](Value fromInput, const Values &state) -> Values {
    Value sums = fromInput + matrixProduct(state[0], d.recurrence) + d.recurrenceBias;
    auto gate = [&](int64_t which, Value memory) {
      Value x = d.gates(sums, which);
      return d.activations[0](peepholes ? x + d.gates(peepholes, which) * memory : x);
    };
    Value in = gate(In, state[1]);
    Value forget = isCoupled ? 1 - in : gate(Forget, state[1]);
    Value candidate = d.activations[1](d.gates(sums, Candidate));
    Value kept = forget * state[1];
    Value memory = kept + in * candidate;
    Value out = gate(Out, memory);
    return {out * d.activations[2](memory), memory};
  };
}

/// A whole node. It works with time first, whatever the node's layout.
class Layer {
public:
  Layer(Call &call, Cell cell) : call_(call), cell_(std::move(cell)) {
    isBatchFirst_ = call.opset >= 14 && call.flag("layout");
    std::string direction = call.text("direction", "forward");
    require(direction == "forward" || direction == "reverse" || direction == "bidirectional",
            "there is no direction {}", quote(direction));
    directions_ = direction == "bidirectional" ? 2 : 1;
    isReversed_ = direction == "reverse";

    requireFloat(call.input().type());
    require(call.input().rank() == 3 && call.input(2).rank() == 3, "X and R need 3 axes");
    x_ = widened(inOtherLayout(call.input()));
    hiddenSize_ = extent(call.input(2), 2);
    checkOperands();
    readActivations();
  }

  /// The hidden values of every step, and then the last state.
  Values run() {
    std::vector<Values> parts(1 + cell_.stateCount);
    for (int64_t index = 0; index < directions_; ++index) {
      Values results = runDirection(index);
      parts[0].push_back(unsqueeze(results[0], 1));
      for (size_t i = 1; i < parts.size(); ++i)
        parts[i].push_back(unsqueeze(results[i], 0));
    }
    Value y = concat(parts[0], 1);
    Values outputs = {isBatchFirst_ ? moveAxis(y, 2, 0) : y};
    for (size_t i = 1; i < parts.size(); ++i)
      outputs.push_back(inOtherLayout(concat(parts[i], 0)));
    for (Value &output : outputs)
      output = cast(output, call_.input().kind());
    return outputs;
  }

private:
  static constexpr size_t biasInput = 3, lengthsInput = 4, firstStateInput = 5;

  int64_t steps() const { return extent(x_, 0); }
  int64_t batch() const { return extent(x_, 1); }
  int64_t gateWidth() const { return cell_.gateCount * hiddenSize_; }
  Value inOtherLayout(Value x) const { return isBatchFirst_ ? moveAxis(x, 0, 1) : x; }

  void checkOperands() {
    require(call_.input(2).type().size() > 0, "R is empty");
    require(call_.integer("hidden_size", hiddenSize_) == hiddenSize_, "hidden_size does not fit R");
    requireShape("W", call_.input(1), {directions_, gateWidth(), extent(x_, 2)});
    requireShape("R", call_.input(2), {directions_, gateWidth(), hiddenSize_});
    if (Value bias = call_.optionalInput(biasInput))
      requireShape("B", bias, {directions_, 2 * gateWidth()});
    if (Value lengths = call_.optionalInput(lengthsInput))
      requireShape("sequence_lens", lengths, {batch()});
    for (size_t i = 0; i < cell_.stateCount; ++i)
      if (Value state = call_.optionalInput(firstStateInput + i))
        requireShape("the initial state", state,
                     isBatchFirst_ ? Shape{batch(), directions_, hiddenSize_}
                                   : Shape{directions_, batch(), hiddenSize_});
    if (steps() == 0 || steps() > mostSteps)
      unsupported("a sequence of {} steps, outside 1 to {},", steps(), mostSteps);
  }

  void readActivations() {
    size_t count = cell_.defaultActivations.size();
    std::vector<std::string> names = call_.texts("activations");
    // RNN's default names two, even for one direction.
    require(names.empty() || names.size() == count * directions_ || names.size() == count * 2,
            "needs {} activations for each direction", count);
    ParameterQueue alphas(call_, "activation_alpha");
    ParameterQueue betas(call_, "activation_beta");
    for (size_t i = 0; i < count * directions_; ++i) {
      Activation activation = activationNamed(
          names.empty() ? cell_.defaultActivations[i % count] : names[i], alphas, betas);
      if (call_.has("clip")) {
        double limit = call_.real("clip");
        require(limit > 0, "clip must be positive");
        activation = [activation, limit](Value x) { return activation(clamp(x, -limit, limit)); };
      }
      activations_.push_back(std::move(activation));
    }
  }

  Value zeros(Shape shape) { return filled(call_.b, Type(x_.kind(), std::move(shape)), 0); }

  Values initialState(const Direction &d) {
    Values state;
    for (size_t i = 0; i < cell_.stateCount; ++i) {
      Value given = call_.optionalInput(firstStateInput + i);
      state.push_back(given ? d.partOf(inOtherLayout(given)) : zeros({batch(), hiddenSize_}));
    }
    return state;
  }

  Values runDirection(int64_t index) {
    Direction d;
    d.index = index;
    d.hiddenSize = hiddenSize_;
    d.recurrence = transpose(d.partOf(call_.input(2)), {1, 0});
    Value bias = call_.optionalInput(biasInput);
    bias = bias ? d.partOf(bias) : zeros({2 * gateWidth()});
    d.recurrenceBias = slice(bias, 0, gateWidth(), gateWidth());
    int64_t count = std::ssize(cell_.defaultActivations);
    d.activations = {activations_.begin() + index * count,
                     activations_.begin() + (index + 1) * count};

    // One large product serves all the steps.
    Value fromInputs = matrixProduct(x_, transpose(d.partOf(call_.input(1)), {1, 0}));
    fromInputs = fromInputs + slice(bias, 0, 0, gateWidth());
    Step step = cell_.makeStep(call_, d);
    return unroll(step, fromInputs, initialState(d), isReversed_ || index == 1);
  }

  Values unroll(const Step &step, Value fromInputs, Values state, bool backwards) {
    Value lengths = call_.optionalInput(lengthsInput);
    Values history(steps());
    for (int64_t done = 0; done < steps(); ++done) {
      int64_t time = backwards ? steps() - 1 - done : done;
      Values next = step(squeeze(slice(fromInputs, 0, time, 1), 0), state);
      Value output = next[0];
      if (lengths) { // Past its end, a sequence gives zeros and keeps its state.
        Value isRunning = less(time, unsqueeze(lengths, 1));
        output = select(isRunning, output, 0);
        for (size_t i = 0; i < next.size(); ++i)
          next[i] = select(isRunning, next[i], state[i]);
      }
      history[time] = unsqueeze(output, 0);
      state = std::move(next);
    }
    state.insert(state.begin(), concat(history, 0));
    return state;
  }

  Call &call_;
  Cell cell_;
  bool isBatchFirst_;
  bool isReversed_;
  int64_t directions_;
  int64_t hiddenSize_;
  Value x_;
  std::vector<Activation> activations_;
};

Outputs rnn(Call &call) { return Layer(call, {1, 1, {"Tanh"}, simpleStep}).run(); }
Outputs gru(Call &call) { return Layer(call, {3, 1, {"Sigmoid", "Tanh"}, gruStep}).run(); }
Outputs lstm(Call &call) {
  return Layer(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep}).run();
}

} // namespace

void addRecurrent(OperatorTable &table) {
  table["GRU"] = gru;
  table["LSTM"] = lstm;
  table["RNN"] = rnn;
}

} // namespace ingot::onnx
