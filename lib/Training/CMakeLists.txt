ingot_library(Training
  SOURCES
          Trainer.cpp
  USES Compiler Formats)
