ingot_library(Ops
  SOURCES Arrays.cpp BatchNorm.cpp Builder.cpp Conv.cpp Elementwise.cpp Formulas.cpp
          IntegerProducts.cpp Lookup.cpp
          Axes.cpp
          Collectives.cpp
          Complex.cpp
          ConvGradients.cpp
          ConvTranspose.cpp
          Dropout.cpp
          Fft.cpp ReferenceFft.cpp
          Losses.cpp
          PoolGradients.cpp
          MatMul.cpp Mean.cpp Movement.cpp Operator.cpp Ordered.cpp Pool.cpp Quantize.cpp Reduce.cpp
          Registry.cpp Softmax.cpp Spectra.cpp Window.cpp
  USES IR)
