#pragma once

#include "Support/FunctionRef.h"
#include "ingot/Tensor.h"

namespace ingot {

/// The sample tensors for one input: a file for each.
class Dataset {
public:
  /// From `name,rawbin|rawtxt|npy,file|dir,PATH[,FOLDER]`.
  explicit Dataset(const std::string &description);

  const std::string &input() const { return input_; }
  const std::vector<std::string> &files() const { return files_; }

  /// A raw file does not say its type, so that is asked for.
  Tensor read(size_t index, FunctionRef<Type()> inputType) const;

private:
  std::string input_;
  std::string format_;
  std::vector<std::string> files_;
};

} // namespace ingot
