cmake_minimum_required(VERSION 3.20)
project(talkmap VERSION 0.1.0 LANGUAGES C)

option(TALKMAP_TESTS "Build the unit tests" ON)
option(TALKMAP_SANITIZE "Build with ASan and UBSan" OFF)
option(TALKMAP_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(TALKMAP_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(TALKMAP_LTO "Optimise the binary at link time (with GCC, and without sanitizers)" ON)
option(TALKMAP_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE)
if(TALKMAP_SANITIZE OR TALKMAP_FUZZ)
    set(SANITIZERS address,undefined)
elseif(TALKMAP_SANITIZE_THREADS)
    set(SANITIZERS thread)
endif()
if(SANITIZERS)
    # A report needs only line numbers, and instrumented code compiles much faster at these levels.
    string(REPLACE "-O2 -g " "-O1 -g1 " CMAKE_C_FLAGS_RELWITHDEBINFO "${CMAKE_C_FLAGS_RELWITHDEBINFO}")
    add_compile_options(-fsanitize=${SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${SANITIZERS})
else()
    include(tools/cmake/hardening.cmake)
endif()
if(TALKMAP_FUZZ)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()

set(WARNINGS -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes)
if(TALKMAP_WERROR)
    list(APPEND WARNINGS -Werror)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET
    libbpf>=1.1 libpcap jansson yaml-0.1 libpcre2-8 zlib libbrotlidec libzstd sqlite3 libmicrohttpd>=0.9.74 gnutls ncursesw
    libnghttp2 libelf libdw libcurl>=7.85)
find_library(ZYDIS_LIBRARY Zydis REQUIRED) # Debian gives it no pkg-config file
find_library(IBERTY_LIBRARY iberty REQUIRED) # the demanglers
include(tools/cmake/llhttp.cmake)
include(tools/cmake/bpf.cmake)
include(tools/cmake/web.cmake)

file(GLOB_RECURSE SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER SOURCES EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(talkmap_core STATIC ${SOURCES} ${WEB_SOURCE})
add_dependencies(talkmap_core bpf_skeletons)
target_include_directories(talkmap_core PUBLIC include src bpf)
target_include_directories(talkmap_core SYSTEM PUBLIC ${BPF_OUTPUT})
target_compile_definitions(talkmap_core PUBLIC TALKMAP_VERSION="${PROJECT_VERSION}")
target_compile_options(talkmap_core PRIVATE ${WARNINGS})
target_link_libraries(talkmap_core PUBLIC PkgConfig::LIBRARIES llhttp_library ${ZYDIS_LIBRARY} ${IBERTY_LIBRARY} m)
include(tools/cmake/protobuf.cmake)

add_executable(talkmap src/cli/main.c)
target_compile_options(talkmap PRIVATE ${WARNINGS})
target_link_libraries(talkmap PRIVATE talkmap_core)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    # The hot path fills many small structs. GCC's `rep stos`, and its wide loads of narrow stores, stall on them.
    target_compile_options(talkmap_core PRIVATE -mstringop-strategy=libcall -fno-tree-slp-vectorize)
endif()
if(TALKMAP_LTO AND CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT SANITIZERS)
    # The objects keep their machine code too, so that the tests link without this step.
    target_compile_options(talkmap_core PRIVATE -flto -ffat-lto-objects)
    target_link_options(talkmap PRIVATE -flto=auto)
    set(TEST_LINK_OPTIONS -fno-lto)
endif()
include(tools/cmake/package.cmake)

if(TALKMAP_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
