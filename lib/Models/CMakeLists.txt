ingot_library(Models
  SOURCES BuiltIn.cpp Inception.cpp Layers.cpp Model.cpp ModelFile.cpp Parameters.cpp ResNet.cpp
          Sequential.cpp
  USES Formats Onnx)
