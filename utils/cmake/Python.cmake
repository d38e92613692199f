# pip names the interpreter, as -DPython_EXECUTABLE does. Otherwise it is the one for which
# utils/setup.sh has installed utils/requirements.txt, in the folder that utils/venv.sh chooses.
set(requirements ${PROJECT_SOURCE_DIR}/utils/requirements.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${requirements})
if(NOT Python_EXECUTABLE)
  file(SHA256 ${requirements} pins)
  string(SUBSTRING ${pins} 0 12 pins)
  find_program(Python_EXECUTABLE python NO_CACHE NO_DEFAULT_PATH
    PATHS $ENV{XDG_CACHE_HOME} $ENV{HOME}/.cache PATH_SUFFIXES ingot/python-${pins}/bin)
  if(NOT Python_EXECUTABLE)
    message(FATAL_ERROR "The Python package needs utils/requirements.txt. Run utils/setup.sh, name "
      "an interpreter that has them with -DPython_EXECUTABLE, or pass -DINGOT_BUILD_PYTHON=OFF.")
  endif()
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)
