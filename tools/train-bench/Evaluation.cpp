#include "TrainBench/Evaluation.h"

#include "Common/Ranks.h"
#include "Runtime/MpiJob.h"
#include "Support/ProgressBar.h"
#include "Support/ThreadPool.h"

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

void addScores(std::span<const double> logits, int64_t label, Evaluation &sums) {
  double highest = std::ranges::max(logits);
  double total = 0;
  int64_t ahead = 0;
  for (int64_t other = 0; other < std::ssize(logits); ++other) {
    total += std::exp(logits[other] - highest);
    // Of equal scores the first wins, and NaN is never right.
    ahead += other < label ? !(logits[other] < logits[label]) : !(logits[other] <= logits[label]);
  }
  ++sums.images;
  sums.loss += highest + std::log(total) - logits[label];
  sums.top1 += ahead < 1;
  sums.top5 += ahead < 5;
}

} // namespace

Evaluation evaluate(Function classifier, const Network &network, const ImageFolder &folder,
                    const RunOptions &options) {
  const ImageForm &form = network.imageForm();
  Tensor images(classifier.inputs()[0].value.type());
  int64_t batch = images.shape()[0];
  Module module;
  module.addFunction(std::move(classifier));
  CompilationContext context = options.shared.context;
  context.dump = {};
  HostManager host({options.shared.sideDevice()});
  host.addNetwork(std::move(module), context);

  int64_t begin = folder.size() * mpi::rank() / mpi::size();
  int64_t end = folder.size() * (mpi::rank() + 1) / mpi::size();
  ProgressBar progress("Evaluating", end - begin);
  ThreadPool pool(options.decodeThreads, {.spinTime = {}});
  Evaluation sums;
  for (int64_t first = begin; first < end; first += batch) {
    // The other rows keep what they held, and do not count.
    std::vector<std::optional<int64_t>> labels(std::min(batch, end - first));
    pool.parallelFor(std::ssize(labels), [&](Task task) {
      if (std::optional<Tensor> picture = folder.read(first + task.index)) {
        writeForEvaluation(*picture, form,
                           images.elements<float>().subspan(task.index * form.size(), form.size()));
        labels[task.index] = folder.labelOf(first + task.index);
      }
    });
    ExecutionContext request{.inputs = {{network.imagesInput(), images}}};
    host.runNetworkBlocking(network.name(), request);
    std::vector<double> logits = request.outputs.at("logits").toValues();
    for (size_t row = 0; row < labels.size(); ++row)
      if (labels[row])
        addScores(std::span(logits).subspan(row * network.classes(), network.classes()),
                  *labels[row], sums);
    progress.advance(std::ssize(labels));
  }

  double count = sumOverRanks(static_cast<double>(sums.images));
  if (count == 0)
    folder.failAsUnreadable();
  return {static_cast<int64_t>(count), sumOverRanks(sums.loss) / count,
          sumOverRanks(sums.top1) / count, sumOverRanks(sums.top5) / count};
}

} // namespace ingot
