ingot_test(Transforms SOURCES BatchTest.cpp PrecisionTest.cpp ProfileTest.cpp SimplifyTest.cpp
  DifferentiateTest.cpp
  USES Testing Models)
ingot_test(Shard SOURCES ShardTest.cpp USES Testing)
