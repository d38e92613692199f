ingot_test(Ops SOURCES ReferenceTest.cpp TypeInferenceTest.cpp
  TrainingLayersTest.cpp
  USES Testing Formats)
