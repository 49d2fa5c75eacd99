# Each NAME_test.c under unit/ is a cmocka program and each fuzz/NAME_fuzz.c a libFuzzer target; support/ serves them all.
pkg_check_modules(TEST_LIBRARIES REQUIRED IMPORTED_TARGET cmocka libbrotlienc)

file(GLOB SUPPORT CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${SUPPORT})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC TALKMAP_SOURCE_DIR="${CMAKE_SOURCE_DIR}")
target_compile_options(test_support PUBLIC -Wall -Wextra -Wno-unused-parameter)
target_link_options(test_support PUBLIC ${TEST_LINK_OPTIONS})
target_link_libraries(test_support PUBLIC talkmap_core PkgConfig::TEST_LIBRARIES)

if(TALKMAP_FUZZ)
    file(GLOB PROGRAMS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} fuzz/*_fuzz.c)
else()
    file(GLOB_RECURSE PROGRAMS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/*_test.c)
endif()
foreach(source ${PROGRAMS})
    # unit/proto/dns/dns_test.c becomes proto.dns.dns_test.
    string(REGEX REPLACE "^[a-z]+/(.*)\\.c$" "\\1" name ${source})
    string(REPLACE "/" "." name ${name})
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support)
    if(TALKMAP_FUZZ)
        target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    else()
        add_test(NAME ${name} COMMAND ${name})
    endif()
endforeach()

add_library(count_allocations MODULE abuse/count_allocations.c)
set_target_properties(count_allocations PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "") # not an executable's

# The generators of tests/abuse.
foreach(name flood swarm)
    add_executable(${name} abuse/${name}.c)
    target_link_libraries(${name} PRIVATE talkmap_core)
endforeach()

# A month of history, for the benchmark.
add_executable(generate_history store/generate_history.c)
target_link_libraries(generate_history PRIVATE talkmap_core)
