# It goes into users' programs with the loader, so it links no library but `support`.
ingot_library(abi USES ingot_support PRIVATE ${CMAKE_DL_LIBS} Threads::Threads fmt::fmt-header-only nlohmann_json::nlohmann_json)
target_include_directories(ingot_abi PUBLIC ${PROJECT_SOURCE_DIR}/include)
set_target_properties(ingot_abi PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
