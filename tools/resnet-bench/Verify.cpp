#include "ResnetBench/Verify.h"

#include "ResnetBench/ShareOut.h"
#include "Support/Errors.h"
#include "Support/ProgressBar.h"
#include "Tensor/Compare.h"
#include "ingot/Threads.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// The Interpreter's answers for one bin. It runs most operators on one thread, so where a batch's
/// images are known to be independent, each thread takes its own.
class Reference {
public:
  Reference(const Workload &workload, const Bin &bin, const PrecisionConfig &precision)
      : workload_(workload), bin_(bin), piece_{bin.network, bin.shape},
        pieces_(workload.model.isBuiltIn() ? bin.shape[0] : 1),
        threads_(static_cast<unsigned>(std::min<int64_t>(pieces_, numThreads()))),
        interpreter_({{"Interpreter"}}, {.maxActiveRequests = threads_}) {
    piece_.shape[0] /= pieces_;
    interpreter_.addNetwork(workload.moduleFor(piece_),
                            {.precisionConfig = precision, .replicationCount = threads_});
  }

  const Bin &bin() const { return bin_; }

  NamedTensors answer(const Tensor &input) {
    NamedTensors outputs;
    for (const auto &[name, type] : bin_.outputs)
      outputs[name] = Tensor(type);
    auto isPiece = [&](int64_t piece) { return piece < pieces_; };
    shareOut(static_cast<int>(threads_), isPiece, [&](int64_t piece, int) {
      ExecutionContext context{.inputs = {{workload_.inputName, pieceOf(input, piece)}}};
      for (const auto &[name, output] : outputs)
        context.outputs[name] = pieceOf(output, piece);
      interpreter_.runNetworkBlocking(bin_.network, context);
    });
    return outputs;
  }

private:
  Tensor pieceOf(Tensor whole, int64_t piece) const {
    if (pieces_ == 1)
      return whole;
    Shape shape = whole.shape();
    shape[0] /= pieces_;
    Type type(whole.type().kind(), shape);
    return {type, whole.data() + piece * type.bytes()};
  }

  const Workload &workload_;
  const Bin &bin_;
  Bin piece_;
  int64_t pieces_;
  unsigned threads_;
  HostManager interpreter_;
};

} // namespace

Verdict verifyAnswers(const Workload &workload, const std::vector<Repetition> &repetitions) {
  std::map<std::pair<size_t, size_t>, std::vector<const Answer *>> answersByInput;
  for (const Repetition &repetition : repetitions)
    for (const Answer &answer : repetition.answers)
      answersByInput[{answer.bin, answer.input}].push_back(&answer);

  const PrecisionConfig &precision = repetitions[0].precision;
  Verdict verdict{.tolerance =
                      networkTolerance(precision.profile ? ElemKind::I8 : precision.floatKind)};
  std::optional<Reference> reference;
  ProgressBar progress("Verifying", std::ssize(answersByInput));
  for (const auto &[source, answers] : answersByInput) {
    const Bin &bin = workload.bins[source.first];
    if (!reference || &reference->bin() != &bin)
      reference.emplace(workload, bin, precision);
    for (const auto &[name, expected] : reference->answer(bin.inputs[source.second])) {
      if (expected.size() > 0 &&
          std::ranges::none_of(expected.toValues(), [](double x) { return std::isfinite(x); }))
        fail(ErrorCode::InvalidArgument,
             "-verify: the Interpreter's {} has no finite element to compare", quote(name));
      for (const Answer *answer : answers)
        verdict.error = std::max(verdict.error, relativeError(answer->outputs.at(name), expected));
    }
    progress.advance();
  }
  return verdict;
}

} // namespace ingot
