ingot_test(Lowering SOURCES ProgramTest.cpp USES Testing)
