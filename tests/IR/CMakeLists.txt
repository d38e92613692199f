ingot_test(IR SOURCES GraphTest.cpp TextTest.cpp USES Testing)
