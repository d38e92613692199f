ingot_test(Tensor SOURCES TensorTest.cpp USES Tensor)
