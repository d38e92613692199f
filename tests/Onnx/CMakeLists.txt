ingot_test(Onnx SOURCES ImportTest.cpp USES Testing Onnx Formats)
