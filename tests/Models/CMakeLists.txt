ingot_test(Models SOURCES ModelFileTest.cpp ModelTest.cpp USES Testing Models)
