if(TARGET Dependency::CudaToolkit)
  ingot_program(cudnn-baseline
    SOURCES CudnnBaseline.cpp cudnn/Cuda.cpp cudnn/ResNet50.cpp cudnn/Variants.cpp
    USES Common GPU
    PRIVATE Dependency::CudaToolkit)
  target_include_directories(cudnn-baseline PRIVATE .)
endif()

add_subdirectory(gpu-check)

if(NOT INGOT_CPU_BACKEND) # The others time that backend.
  return()
endif()

find_package(benchmark REQUIRED)

ingot_library(Benchmarks SOURCES Layers.cpp USES Compiler Models)
target_link_libraries(IngotBenchmarks PUBLIC benchmark::benchmark)

ingot_program(conv-bench SOURCES ConvBench.cpp USES Benchmarks)
ingot_program(sparse-bench SOURCES SparseBench.cpp USES Benchmarks)
ingot_program(bundle-bench SOURCES BundleBench.cpp USES Bundle ModelRunner)
ingot_program(host-bench SOURCES HostBench.cpp USES Compiler PRIVATE benchmark::benchmark)
ingot_program(train-steps SOURCES TrainSteps.cpp USES Common Training)
