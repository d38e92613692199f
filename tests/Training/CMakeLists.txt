ingot_test(Step SOURCES StepTest.cpp USES Testing Models Training)
ingot_test(Trainer SOURCES TrainerTest.cpp USES Testing Training)
