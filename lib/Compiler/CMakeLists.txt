ingot_library(Compiler
  SOURCES AddNetwork.cpp Calibrator.cpp Compile.cpp CompileBatch.cpp ContentKey.cpp NetworkCache.cpp
          Partition.cpp PartitionReport.cpp Pipeline.cpp ProfileCache.cpp StepCosts.cpp
          UserPlacement.cpp
          CompileStateful.cpp
          MeshProgram.cpp
          MeshRunner.cpp
          NamedLayouts.cpp
          PlanMemory.cpp
  USES Cache Transforms Lowering Interpreter CPU GPU)
