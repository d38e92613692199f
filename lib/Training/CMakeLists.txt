ingot_library(Training
  SOURCES
          MixedPrecision.cpp
          Optimizers.cpp
          Step.cpp
          TrainingMode.cpp
          Trainer.cpp
  USES Compiler Formats)
