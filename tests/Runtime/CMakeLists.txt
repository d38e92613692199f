ingot_test(Runtime SOURCES SchedulerTest.cpp USES Runtime)
