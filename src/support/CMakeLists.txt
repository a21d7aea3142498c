# Part of it goes into users' programs with the loader, so it links no library.
ingot_library(support PRIVATE fmt::fmt-header-only Threads::Threads)
set_target_properties(ingot_support PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_compile_options(ingot_support PRIVATE -O2)
