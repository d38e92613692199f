#include "Tensor/Elements.h"

#include <algorithm>
#include <array>

namespace ingot {

template <typename Wide>
void readElements(const Tensor &tensor, int64_t first, int64_t stride, std::span<Wide> numbers) {
  visitKind(tensor.kind(), [&]<typename Stored>(Stored) {
    const Stored *source = tensor.elements<Stored>().data() + first;
    for (size_t index = 0; index < numbers.size(); ++index)
      numbers[index] = convert<Wide>(source[static_cast<int64_t>(index) * stride]);
  });
}

template <typename Wide>
void writeElements(Tensor &tensor, int64_t first, std::span<const Wide> numbers) {
  visitKind(tensor.kind(), [&]<typename Stored>(Stored) {
    std::transform(numbers.begin(), numbers.end(), tensor.elements<Stored>().begin() + first,
                   [](Wide number) { return convert<Stored>(number); });
  });
}

template void readElements(const Tensor &, int64_t, int64_t, std::span<double>);
template void readElements(const Tensor &, int64_t, int64_t, std::span<int64_t>);
template void readElements(const Tensor &, int64_t, int64_t, std::span<uint64_t>);
template void writeElements(Tensor &, int64_t, std::span<const double>);
template void writeElements(Tensor &, int64_t, std::span<const int64_t>);
template void writeElements(Tensor &, int64_t, std::span<const uint64_t>);

Tensor convertTo(ElemKind kind, const Tensor &tensor) {
  if (tensor.kind() == kind)
    return tensor;
  Tensor result(tensor.type().withKind(kind));
  visitWideKind(tensor.kind(), [&]<typename Wide>(Wide) {
    std::array<Wide, 1024> buffer;
    for (int64_t first = 0; first < tensor.size(); first += std::ssize(buffer)) {
      std::span<Wide> chunk(buffer.data(), std::min(std::ssize(buffer), tensor.size() - first));
      readElements<Wide>(tensor, first, 1, chunk);
      writeElements<Wide>(result, first, chunk);
    }
  });
  return result;
}

} // namespace ingot
