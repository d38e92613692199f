ingot_test(Compiler SOURCES AddNetworkTest.cpp NetworkCacheTest.cpp PartitionTest.cpp USES Testing)
ingot_test(Stateful SOURCES StatefulTest.cpp MemoryBudgetTest.cpp USES Testing)
ingot_test(Mesh SOURCES MeshProgramTest.cpp MeshRunnerTest.cpp USES Testing Training)
