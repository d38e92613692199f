ingot_library(Ops
  SOURCES BatchNorm.cpp Builder.cpp Conv.cpp Elementwise.cpp MatMul.cpp Mean.cpp Movement.cpp
          Operator.cpp Pool.cpp Quantize.cpp Reduce.cpp Registry.cpp Softmax.cpp Window.cpp
  USES IR)
