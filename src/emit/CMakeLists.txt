ingot_library(emit USES ingot_codegen PRIVATE lld_elf)

# C that the project compiles too goes into the headers as text.
function(embed_text source name)
  file(READ ${source} TEXT)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(CONFIGURE OUTPUT ${name}_generated.h CONTENT "R\"text(@TEXT@)text\"" @ONLY)
endfunction()
embed_text(../abi/cuda.inc cuda_driver)
embed_text(../../include/ingot/cuda_call.h cuda_call)
embed_text(../../include/ingot/strided.h strided)
embed_text(../../include/ingot/string_element.h string_element)
embed_text(views.inc views)
target_include_directories(ingot_emit PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
