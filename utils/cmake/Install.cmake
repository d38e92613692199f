# The components are Runtime, Compiler, Tools (in tools/CMakeLists.txt) and Development.
# Each needs those before it.
include(CMakePackageConfigHelpers)

foreach(name Runtime Compiler)
  install(TARGETS Ingot${name}Library EXPORT IngotTargets
    LIBRARY COMPONENT ${name} NAMELINK_COMPONENT Development)
endforeach()

install(DIRECTORY include/ingot TYPE INCLUDE COMPONENT Development)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Ingot)
install(EXPORT IngotTargets NAMESPACE Ingot:: DESTINATION ${package_folder} COMPONENT Development)
write_basic_package_version_file(package/IngotConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES utils/cmake/IngotConfig.cmake utils/cmake/IngotAddBundle.cmake
              ${PROJECT_BINARY_DIR}/package/IngotConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT Development)

# pkg-config's paths start from the file itself, so that the tree can be moved.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}
  OUTPUT_VARIABLE headers_from_libraries)
configure_file(utils/cmake/ingot-runtime.pc.in package/ingot-runtime.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/ingot-runtime.pc
  DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT Development)
