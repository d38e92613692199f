ingot_library(Bundle
  SOURCES Bundle.cpp CNames.cpp GpuBundle.cpp Weights.cpp
  USES Compiler
  PRIVATE Dependency::LLVM)
if(NOT INGOT_CPU_BACKEND)
  target_sources(IngotBundle PRIVATE NoCpuBundle.cpp)
  return()
endif()

# The driver is written in LLVM's assembly language, and goes into the library as text.
set(driver_text "")
foreach(part Common X86 AArch64 Arm ArmFpu)
  set(file ${CMAKE_CURRENT_SOURCE_DIR}/Driver/${part}.ll)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(APPEND driver_text "constexpr std::string_view driver${part} = R\"ll(${text})ll\";\n")
endforeach()
file(CONFIGURE OUTPUT DriverText.inc CONTENT "@driver_text@" @ONLY)

target_sources(IngotBundle PRIVATE
  CheckProgram.cpp CpuBundle.cpp Driver.cpp Header.cpp Layout.cpp Linking.cpp StackMeter.cpp
  Variant.cpp)
target_include_directories(IngotBundle PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(Linking.cpp PROPERTIES
  COMPILE_DEFINITIONS INGOT_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")
