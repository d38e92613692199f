#pragma once

#include "Formats/Preprocess.h"
#include "ImageClassifier/Classifier.h"
#include "ImageClassifier/Results.h"

namespace ingot {

/// What image-classifier's flags say, once they are checked.
struct Job {
  ModelOptions shared;
  std::vector<Sample> samples;
  Preprocessing preprocessing;
  Classifier::Settings classifier;
  Results::Settings results;
  std::string profileToWrite;
  bool printsTime = false;
};

/// Classifies the samples and prints the results. An image that fails is reported and the others go
/// on; the return value says whether none did.
bool runJob(const Model &model, const Job &job);

} // namespace ingot
