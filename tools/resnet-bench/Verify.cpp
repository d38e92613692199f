#include "ResnetBench/Verify.h"

#include "Support/Errors.h"
#include "Support/ProgressBar.h"
#include "Tensor/Compare.h"

#include <algorithm>
#include <cmath>

namespace ingot {

Verdict verifyAnswers(const Workload &workload, const std::vector<Repetition> &repetitions) {
  std::map<std::pair<size_t, size_t>, std::vector<const Answer *>> answersByInput;
  for (const Repetition &repetition : repetitions)
    for (const Answer &answer : repetition.answers)
      answersByInput[{answer.bin, answer.input}].push_back(&answer);

  const PrecisionConfig &precision = repetitions[0].precision;
  Verdict verdict{.tolerance =
                      networkTolerance(precision.profile ? ElemKind::I8 : precision.floatKind)};
  HostManager interpreter({{"Interpreter"}});
  ProgressBar progress("Verifying", std::ssize(answersByInput));
  for (const auto &[source, answers] : answersByInput) {
    const Bin &bin = workload.bins[source.first];
    if (!interpreter.networkAdded(bin.network)) {
      interpreter.clearHost();
      interpreter.addNetwork(workload.moduleFor(bin), {precision});
    }
    ExecutionContext reference{.inputs = {{workload.inputName, bin.inputs[source.second]}}};
    interpreter.runNetworkBlocking(bin.network, reference);
    for (const auto &[name, expected] : reference.outputs) {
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
