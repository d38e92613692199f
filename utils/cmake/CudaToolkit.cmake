# Only cudnn-baseline and one test need NVIDIA's toolkit, and both are left out without it.
set(hints ENV CUDA_HOME /usr/local/cuda)
find_path(CUDA_INCLUDE_DIR cublasLt.h HINTS ${hints} PATH_SUFFIXES include)
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${hints} PATH_SUFFIXES include)
find_library(CUDART_LIBRARY NAMES libcudart.so.13 HINTS ${hints} PATH_SUFFIXES lib64)
find_library(CUDNN_LIBRARY NAMES libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib64)

if(CUDA_INCLUDE_DIR AND CUDNN_INCLUDE_DIR AND CUDART_LIBRARY AND CUDNN_LIBRARY)
  add_library(Dependency::CudaToolkit INTERFACE IMPORTED)
  target_include_directories(Dependency::CudaToolkit
    INTERFACE ${CUDA_INCLUDE_DIR} ${CUDNN_INCLUDE_DIR})
  target_link_libraries(Dependency::CudaToolkit INTERFACE ${CUDART_LIBRARY} ${CUDNN_LIBRARY})
else()
  message(STATUS "Without CUDA 13 and cuDNN 9, cudnn-baseline is not built")
endif()
