#include "ingot/ModelFile.h"

#include "Models/Model.h"
#include "Support/Files.h"
#include "Support/Fork.h"

#include <filesystem>

namespace ingot {

Function loadModel(const std::string &name, const std::string &path,
                   const std::map<std::string, Type> &inputTypes) {
  ForkGuard guard;
  // Model would take "resnet50" for the built-in network, with random weights, file or no file.
  mapFile(path);
  Model model(std::filesystem::absolute(path), "", {.inputTypes = inputTypes});
  return model.buildFor(name, {});
}

} // namespace ingot
