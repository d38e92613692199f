file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS test_*.py)
foreach(file ${files})
  string(REGEX REPLACE "^test_|\\.py$" "" name ${file})
  add_test(NAME Server.${name}
    COMMAND ${Python_EXECUTABLE} -m pytest -p no:cacheprovider ${file}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Server.${name} PROPERTIES
    TIMEOUT 600
    ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/Python # For its writer of ONNX files.
    ENVIRONMENT_MODIFICATION PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin)
endforeach()
