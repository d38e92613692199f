ingot_library(GPU
  SOURCES
    Writer.cpp
  USES Cache Lowering Transforms
  PRIVATE ${CMAKE_DL_LIBS})
