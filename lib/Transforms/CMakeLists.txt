ingot_library(Transforms
  SOURCES Batch.cpp Clipping.cpp Complex.cpp
          CommonSubexpressions.cpp ConvertToHalf.cpp Decompose.cpp FoldChannelScales.cpp
          Differentiate.cpp
          GradientRules.cpp
          FoldConstants.cpp FoldOutputScales.cpp
          InsertQuantization.cpp IntegerArithmetic.cpp Precision.cpp Profile.cpp
          ProfileFile.cpp QuantizationParameters.cpp Simplify.cpp Transposes.cpp
          Shard.cpp
          ShardChunks.cpp
          ShardPieces.cpp
          ShardPlan.cpp
          ShardSchedule.cpp
          ShardStrategies.cpp
          ShardTransforms.cpp
          ShardWriter.cpp
  USES Ops Runtime
  PRIVATE yaml-cpp)
