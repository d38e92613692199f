ingot_test(Step SOURCES StepTest.cpp USES Testing Models Training)
