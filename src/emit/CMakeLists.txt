ingot_library(emit USES ingot_codegen PRIVATE lld_elf)

file(READ ../abi/parts.inc PARTS_SOURCE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ../abi/parts.inc)
file(CONFIGURE OUTPUT parts_generated.h CONTENT "R\"parts(@PARTS_SOURCE@)parts\"" @ONLY)
target_include_directories(ingot_emit PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
