ingot_test(Transforms SOURCES BatchTest.cpp PrecisionTest.cpp ProfileTest.cpp SimplifyTest.cpp
  USES Testing Models)
