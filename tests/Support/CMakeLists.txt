ingot_test(Support SOURCES FilesTest.cpp ThreadPoolTest.cpp USES Support)
