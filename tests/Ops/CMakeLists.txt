ingot_test(Ops SOURCES ReferenceTest.cpp TypeInferenceTest.cpp USES Testing Formats)
