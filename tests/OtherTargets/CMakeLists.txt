ingot_test(OtherTargets SOURCES Models.cpp OtherTargetsTest.cpp USES Testing Bundle)
target_compile_definitions(OtherTargetsTest PRIVATE TOOL_FOLDER="${PROJECT_BINARY_DIR}/bin")
add_dependencies(OtherTargetsTest model-compiler model-profiler)
