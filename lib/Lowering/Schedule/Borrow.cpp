#include "Lowering/Schedule/Passes.h"
#include "Tensor/Kinds.h"

#include <algorithm>

namespace ingot {
namespace {

/// The time in which an output's memory holds neither its old value nor its new one.
class Vacancy {
public:
  Vacancy(const Schedule &schedule, size_t output)
      : schedule_(schedule), lifetimes_(lifetimesOf(schedule)), users_(usersOf(schedule)),
        output_(output) {
    for (size_t buffer = 0; buffer < schedule.buffers.size(); ++buffer)
      if (schedule.buffers[buffer].successor == output)
        input_ = buffer;
  }

  /// Temporaries that replace each other within that time: the largest, and then the longest-lived.
  std::vector<size_t> bestTenants() const {
    std::vector<size_t> best;
    std::vector<bool> isSeen(lifetimes_.size());
    for (size_t first = 0; first < lifetimes_.size(); ++first) {
      if (isSeen[first] || !fits(first) || (input_ && !makesWay(*input_, first)))
        continue;
      std::vector<size_t> tenants = {first};
      while (std::optional<size_t> heir = lifetimes_[tenants.back()].heir) {
        tenants.push_back(*heir);
        isSeen[*heir] = true;
      }
      if (std::ranges::all_of(tenants, [&](size_t tenant) { return fits(tenant); }) &&
          (makesWay(tenants.back(), output_) || leavesByRows(tenants.back())) &&
          (best.empty() || worthOf(tenants) > worthOf(best)))
        best = std::move(tenants);
    }
    return best;
  }

private:
  /// The caller aligns an output only for its own elements.
  bool fits(size_t buffer) const {
    const Type &type = schedule_.buffers[buffer].value.type();
    const Type &room = schedule_.buffers[output_].value.type();
    return schedule_.buffers[buffer].isTemporary() && type.bytes() <= room.bytes() &&
           byteSize(type.kind()) <= byteSize(room.kind());
  }

  /// Whether `earlier` is done with when `later` is first written, or is replaced in that step.
  bool makesWay(size_t earlier, size_t later) const {
    size_t start = lifetimes_[later].first;
    const Schedule::Step &step = schedule_.steps[start];
    bool isReplaced = std::ranges::any_of(step.replacements, [&](Schedule::Replacement pair) {
      return step.arguments[pair.operand] == earlier && step.arguments[pair.result] == later;
    });
    return std::ranges::all_of(users_[earlier], [&](size_t user) {
      return user + schedule_.steps[user].stepsAlongside() < start || (user == start && isReplaced);
    });
  }

  /// Whether the output arrives in chunks, each where one of `tenant` has left.
  bool leavesByRows(size_t tenant) const {
    std::vector<size_t> departures = users_[tenant];
    std::erase_if(departures, [&](size_t step) {
      return std::ranges::count(schedule_.steps[step].operands(), tenant) == 0;
    });
    return schedule_.buffers[tenant].footprint() == schedule_.buffers[output_].footprint() &&
           landInVacatedRows(schedule_, departures, users_[output_]);
  }

  std::pair<int64_t, size_t> worthOf(const std::vector<size_t> &tenants) const {
    return {schedule_.buffers[tenants[0]].footprint(),
            lifetimes_[tenants.back()].end - lifetimes_[tenants[0]].first};
  }

  const Schedule &schedule_;
  std::vector<Lifetime> lifetimes_;
  std::vector<std::vector<size_t>> users_;
  size_t output_;
  std::optional<size_t> input_;
};

} // namespace

void borrowOutput(Schedule &schedule) {
  auto largest = std::ranges::max_element(schedule.buffers, {}, [](const Schedule::Buffer &buffer) {
    return buffer.location.area == Location::Area::Output ? buffer.footprint() : 0;
  });
  if (schedule.steps.empty() || largest->location.area != Location::Area::Output)
    return;
  std::vector<size_t> tenants = Vacancy(schedule, largest - schedule.buffers.begin()).bestTenants();
  if (tenants.empty())
    return;
  Schedule borrowing = schedule;
  for (size_t tenant : tenants) {
    borrowing.buffers[tenant].kind = Schedule::Buffer::Kind::Borrowed;
    borrowing.buffers[tenant].location = largest->location;
  }
  if (peakLiveBytes(borrowing) < peakLiveBytes(schedule))
    schedule = std::move(borrowing);
}

} // namespace ingot
