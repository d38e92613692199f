ingot_library(ImageClassifier SOURCES Classifier.cpp Job.cpp Results.cpp USES Common)
ingot_program(image-classifier SOURCES Main.cpp USES ImageClassifier)
