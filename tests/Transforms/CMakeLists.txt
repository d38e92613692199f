ingot_test(Transforms SOURCES PrecisionTest.cpp ProfileTest.cpp SimplifyTest.cpp USES Testing)
