ingot_test(Models SOURCES ModelTest.cpp USES Testing Models)
