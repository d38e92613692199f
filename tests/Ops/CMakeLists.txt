ingot_test(Ops SOURCES ReferenceTest.cpp TypeInferenceTest.cpp
  SpectraTest.cpp TrainingLayersTest.cpp
  USES Testing Formats)
