ingot_library(Testing SOURCES Networks.cpp USES Compiler)
