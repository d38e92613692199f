ingot_test(Compiler SOURCES AddNetworkTest.cpp USES Testing)
