ingot_test(CPU SOURCES BackendTest.cpp ConvTest.cpp LoopsTest.cpp USES Testing)
