ingot_library(Training
  SOURCES
          MixedPrecision.cpp
          Optimizers.cpp
          Step.cpp
          TrainingMode.cpp
          BatchSplit.cpp
          Checkpoint.cpp
          CheckpointFolder.cpp
          Trainer.cpp
  USES Compiler Formats)
target_link_libraries(IngotTraining PRIVATE nlohmann_json::nlohmann_json)
