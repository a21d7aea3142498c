ingot_library(training USES ingot_mlgo PRIVATE ingot_schemas llvm ZLIB::ZLIB)
set_source_files_properties(boosting.cpp PROPERTIES COMPILE_OPTIONS -O2)
