#include "Runtime/Gpu/LoadedCandidate.h"

#include "Support/Arithmetic.h"
#include "Support/Hash.h"

namespace ingot::gpu {

void LoadedCandidate::enqueue(Stream &stream, const StepAddresses &addresses) const {
  if (candidate->library)
    stream.call(*routine, *candidate->library, addresses);
  for (size_t index = 0; index < functions.size(); ++index)
    if (const Launch &launch = candidate->launches[index]; product(launch.blocks) != 0)
      stream.launch(functions[index], launch, addresses);
}

std::string FunctionCache::keyOf(const Launch &launch) {
  return fmt::format("{} {} {} {}", launch.binary->entry, digestOf(launch.binary->image).hex(),
                     launch.dynamicSharedBytes, launch.clusterBlocks);
}

Function FunctionCache::get(const Launch &launch) {
  std::string key = keyOf(launch);
  std::unique_lock lock(mutex_);
  if (Function known = functions_[key].lock())
    return known;
  lock.unlock();
  Function function = driver_.build(launch);
  lock.lock();
  std::erase_if(functions_, [](const auto &entry) { return entry.second.expired(); });
  functions_[key] = function;
  return function;
}

LoadedCandidate FunctionCache::load(const Candidate &candidate) {
  LoadedCandidate loaded{.candidate = &candidate};
  for (const Launch &launch : candidate.launches)
    loaded.functions.push_back(get(launch));
  return loaded;
}

} // namespace ingot::gpu
