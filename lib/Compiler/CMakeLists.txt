ingot_library(Compiler
  SOURCES AddNetwork.cpp Calibrator.cpp Compile.cpp CompileBatch.cpp ContentKey.cpp NetworkCache.cpp
          ProfileCache.cpp
  USES Cache Transforms Lowering Interpreter CPU)
