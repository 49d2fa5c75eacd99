# talkmap parses other programs' bytes as root, so every build without sanitizers is hardened.
add_compile_options(-fPIE -fstack-protector-strong -fstack-clash-protection)
add_link_options(-pie LINKER:-z,relro,-z,now,--as-needed)
if(NOT CMAKE_BUILD_TYPE STREQUAL Debug) # fortified calls need the optimiser
    add_compile_options(-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2)
endif()
