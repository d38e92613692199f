#include "ModelServer/Networks.h"

#include "Runtime/Statistics.h"

#include <fmt/format.h>

namespace ingot::server {
namespace {

void addTo(Histogram &sum, const Histogram &part) {
  for (size_t bucket = 0; bucket < sum.counts.size(); ++bucket)
    sum.counts[bucket] += part.counts[bucket];
  sum.sum += part.sum;
}

void addTo(NetworkStatistics &sum, const NetworkStatistics &part) {
  using S = NetworkStatistics;
  for (auto count : {&S::succeeded, &S::failed, &S::refused, &S::cancelled, &S::expired, &S::runs,
                     &S::waiting, &S::running})
    sum.*count += part.*count;
  addTo(sum.queueTime, part.queueTime);
  addTo(sum.runTime, part.runTime);
}

} // namespace

Networks::Handle::Handle(Networks &networks, std::string name)
    : name(std::move(name)), signature(networks.host.signature(this->name)), networks_(networks) {}

Networks::Handle::~Handle() {
  {
    std::lock_guard lock(networks_.mutex_);
    addTo(networks_.past_[networks_.models_[name]], networks_.host.statistics().networks[name]);
    networks_.models_.erase(name);
  }
  networks_.host.removeNetwork(name);
}

Networks::Ptr Networks::add(const ModelKey &model,
                            const std::function<void(const std::string &)> &addAs) {
  std::unique_lock lock(mutex_);
  std::string name = fmt::format("{}#{}", model.first, nextNumber_++);
  lock.unlock();
  addAs(name);
  lock.lock();
  models_[name] = model;
  return std::make_shared<const Handle>(*this, name);
}

void Networks::introduce(const ModelKey &model) {
  std::lock_guard lock(mutex_);
  past_.try_emplace(model);
}

void Networks::countOutcome(const ModelKey &model, const Error &error) {
  std::lock_guard lock(mutex_);
  addOutcome(past_[model], error);
}

std::map<ModelKey, NetworkStatistics> Networks::statistics() const {
  std::lock_guard lock(mutex_);
  std::map<ModelKey, NetworkStatistics> sums = past_;
  Statistics present = host.statistics();
  for (const auto &[name, model] : models_)
    addTo(sums[model], present.networks.at(name));
  return sums;
}

std::map<ModelKey, uint64_t> Networks::countByModel() const {
  std::lock_guard lock(mutex_);
  std::map<ModelKey, uint64_t> counts;
  for (const auto &[name, model] : models_)
    ++counts[model];
  return counts;
}

} // namespace ingot::server
