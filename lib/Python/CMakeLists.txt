nanobind_add_module(IngotPython NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN ingot
  Arrays.cpp Bindings.cpp Host.cpp Runner.cpp)
ingot_use_layers(IngotPython PRIVATE Bundle Models)
target_compile_definitions(IngotPython PRIVATE INGOT_VERSION="${PROJECT_VERSION}")

# PYTHONPATH=build/python imports the package without installing it.
set(package ${PROJECT_BINARY_DIR}/python/ingot)
set_target_properties(IngotPython PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package}
  INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
file(MAKE_DIRECTORY ${package})
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/ingot CONFIGURE_DEPENDS ingot/*.py* ingot/py.*)
foreach(file ${files})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/ingot/${file} ${package}/${file} SYMBOLIC)
endforeach()

if(SKBUILD) # The prefix is then the package's folder.
  install(TARGETS IngotPython LIBRARY DESTINATION . COMPONENT Python)
endif()
