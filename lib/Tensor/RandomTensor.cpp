#include "Tensor/RandomTensor.h"

#include "Tensor/Elements.h"
#include "Tensor/Pairs.h"

namespace ingot {

Tensor randomTensor(Random &random, const Type &type) {
  if (type.kind() == ElemKind::Complex64)
    return reinterpret(randomTensor(random, reinterpret(type)));
  Tensor tensor(type);
  visitWideKind(type.kind(), [&]<typename Wide>(Wide) {
    std::vector<Wide> numbers(type.size());
    for (Wide &number : numbers)
      number = isFloat(type.kind())            ? static_cast<Wide>(random.uniform(-1, 1))
               : type.kind() == ElemKind::Bool ? static_cast<Wide>(random.integer(0, 1))
                                               : static_cast<Wide>(random.next());
    writeElements<Wide>(tensor, 0, numbers);
  });
  return tensor;
}

} // namespace ingot
