# A sanitizer's libraries work only in programs that have it too, and are not what users install.
if(INGOT_SANITIZE)
  return()
endif()

set(tests InstalledTree)
if(EXISTS /etc/debian_version)
  list(APPEND tests DebianPackage)
endif()
foreach(test ${tests})
  add_test(NAME Install.${test}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${test}.sh ${PROJECT_BINARY_DIR})
  set_tests_properties(Install.${test} PROPERTIES
    ENVIRONMENT "CC=${CMAKE_C_COMPILER};CXX=${CMAKE_CXX_COMPILER}"
    RESOURCE_LOCK install_manifest TIMEOUT 600)
endforeach()
