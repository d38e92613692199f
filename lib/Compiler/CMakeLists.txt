ingot_library(Compiler
  SOURCES AddNetwork.cpp Calibrator.cpp Compile.cpp
  USES Transforms Lowering Interpreter CPU)
