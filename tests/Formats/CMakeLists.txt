ingot_test(Formats
  SOURCES Encoders.cpp ImageTest.cpp LabelsTest.cpp NpyTest.cpp PreprocessTest.cpp
          SafetensorsTest.cpp
  USES Formats
  PRIVATE PkgConfig::codecs)
