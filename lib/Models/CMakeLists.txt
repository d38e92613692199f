ingot_library(Models SOURCES Model.cpp Parameters.cpp ResNet.cpp USES Formats Onnx)
