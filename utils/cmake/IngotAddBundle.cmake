# ingot_add_bundle(name MODEL file-or-built-in [FLAGS flags...] [DEPENDS files...])
#
# Compiles a model into the bundle `name`, in the folder `name` of the current binary directory.
# A target that links `name` gets the object, and can include "name.h".
function(ingot_add_bundle name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" MODEL "FLAGS;DEPENDS")
  if(NOT arg_MODEL OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: ingot_add_bundle(name MODEL model [FLAGS ...] [DEPENDS ...])")
  endif()
  if(arg_MODEL MATCHES "[./]") # No built-in network has such a name.
    list(APPEND arg_DEPENDS ${arg_MODEL})
  endif()

  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${folder}/${name}.o ${folder}/${name}.h ${folder}/${name}.weights.bin
    COMMAND Ingot::model-compiler -model=${arg_MODEL} -emit-bundle=${folder} -network-name=${name}
            ${arg_FLAGS}
    DEPENDS Ingot::model-compiler Ingot::Compiler ${arg_DEPENDS}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    VERBATIM)
  add_library(${name} STATIC ${folder}/${name}.o)
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE C)
  target_include_directories(${name} SYSTEM INTERFACE ${folder})
endfunction()
