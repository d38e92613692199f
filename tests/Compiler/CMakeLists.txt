ingot_test(Compiler SOURCES AddNetworkTest.cpp NetworkCacheTest.cpp PartitionTest.cpp USES Testing)
