add_subdirectory(Common)
add_subdirectory(image-classifier)
add_subdirectory(model-runner)
add_subdirectory(resnet-bench)
