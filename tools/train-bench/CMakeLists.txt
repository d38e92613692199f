ingot_library(TrainBench
  SOURCES AutoPlan.cpp Engine.cpp Evaluation.cpp Feed.cpp ImageFolder.cpp Interruption.cpp
          Network.cpp Pictures.cpp Plan.cpp Rebatch.cpp Report.cpp Run.cpp RunFlags.cpp Schedule.cpp
  USES Common Training)
ingot_program(train-bench SOURCES Main.cpp USES TrainBench)
