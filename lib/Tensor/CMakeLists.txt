ingot_library(Tensor
  SOURCES Bytes.cpp Compare.cpp Elements.cpp Indexing.cpp Pairs.cpp RandomTensor.cpp Tensor.cpp
          TensorPool.cpp Type.cpp
  USES Support)
