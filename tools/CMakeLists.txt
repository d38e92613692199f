add_subdirectory(Common)

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE libraries)
foreach(tool fft-bench image-classifier model-compiler model-profiler model-runner model-server
             resnet-bench train-bench)
  add_subdirectory(${tool})
  add_executable(Ingot::${tool} ALIAS ${tool})
  set_target_properties(${tool} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries})
  install(TARGETS ${tool} EXPORT IngotTargets COMPONENT Tools)
endforeach()
