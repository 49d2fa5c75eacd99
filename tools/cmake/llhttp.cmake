# Defines llhttp_library: the system's libllhttp, or else the C source that Debian 12's node-llhttp installs.
find_library(LLHTTP_LIBRARY llhttp)
find_path(LLHTTP_INCLUDE llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
if(LLHTTP_LIBRARY)
    add_library(llhttp_library INTERFACE)
    target_link_libraries(llhttp_library INTERFACE ${LLHTTP_LIBRARY})
    target_include_directories(llhttp_library SYSTEM INTERFACE ${LLHTTP_INCLUDE})
else()
    find_path(LLHTTP_SOURCE llhttp.c PATHS /usr/share/llhttp REQUIRED)
    add_library(llhttp_library STATIC ${LLHTTP_SOURCE}/llhttp.c ${LLHTTP_SOURCE}/api.c ${LLHTTP_SOURCE}/http.c)
    # Strict, as later versions always are: what it refuses is read by src/proto/http1/head.c.
    target_compile_definitions(llhttp_library PUBLIC LLHTTP_STRICT_MODE=1)
    target_include_directories(llhttp_library SYSTEM PUBLIC ${LLHTTP_INCLUDE})
endif()
