#pragma once

#include "Common/KernelTimes.h"
#include "TrainBench/Engine.h"
#include "TrainBench/Evaluation.h"

namespace ingot {

/// The log as the run goes, and its summary. Only rank 0 prints.
class Report {
public:
  explicit Report(const RunOptions &options) : options_(options) {}

  /// With -json, it goes to standard error.
  void print(const std::string &text) const;

  /// Steps count from 0 here, and from 1 in the log.
  void start(const Network &network, const Plan &plan, const Engine &engine, int64_t firstStep,
             int64_t endStep);
  void addStep(Scores scores, double learningRate, double seconds);
  void addEvaluation(const Evaluation &evaluation);
  void addProfile(std::vector<KernelTime> kernels);
  /// All ranks call it.
  void finish(const Engine &engine, double compileMs);

private:
  struct Step {
    Scores scores;
    double learningRate, seconds;
  };
  struct Speed {
    double mean = 0, deviation = 0;
  };

  int64_t stepsTaken() const { return firstStep_ + std::ssize(steps_); }
  Speed speedOver(std::span<const Step> steps) const;
  Json history() const;

  const RunOptions &options_;
  std::string network_;
  Plan plan_;
  int64_t firstStep_ = 0, endStep_ = 0;
  std::vector<Step> steps_;
  size_t loggedSteps_ = 0;
  std::map<int64_t, Evaluation> evaluations_;
  KernelTimes kernelTimes_;
};

} // namespace ingot
