#include "ResnetBench/Verify.h"

#include "Support/ProgressBar.h"
#include "Tensor/Compare.h"

namespace ingot {

Verdict verifyAnswers(const Workload &workload, const std::vector<Repetition> &repetitions) {
  std::map<std::pair<size_t, size_t>, std::vector<Tensor>> outputsByInput;
  for (const Repetition &repetition : repetitions)
    for (const Answer &answer : repetition.answers)
      outputsByInput[{answer.bin, answer.input}].push_back(answer.output);

  std::string_view precision = workload.options.precision();
  Verdict verdict{.tolerance = precision == "fp32" ? 1e-4 : precision == "fp16" ? 1e-2 : 5e-2};
  HostManager interpreter({{"Interpreter"}});
  ProgressBar progress("Verifying", std::ssize(outputsByInput));
  for (const auto &[source, outputs] : outputsByInput) {
    const Bin &bin = workload.bins[source.first];
    if (!interpreter.networkAdded(bin.network)) {
      interpreter.clearHost();
      interpreter.addNetwork(workload.moduleFor(bin), {repetitions[0].precision});
    }
    ExecutionContext reference{.inputs = {{workload.inputName, bin.inputs[source.second]}}};
    interpreter.runNetworkBlocking(bin.network, reference);
    for (const Tensor &output : outputs)
      verdict.error =
          std::max(verdict.error, relativeError(output, reference.outputs.at(workload.outputName)));
    progress.advance();
  }
  return verdict;
}

} // namespace ingot
