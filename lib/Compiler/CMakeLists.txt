ingot_library(Compiler
  SOURCES AddNetwork.cpp Calibrator.cpp Compile.cpp ContentKey.cpp NetworkCache.cpp
          ProfileCache.cpp
  USES Cache Transforms Lowering Interpreter CPU)
