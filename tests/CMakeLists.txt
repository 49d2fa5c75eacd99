# Each NAME_test.c under unit/ is a cmocka program and each fuzz/NAME_fuzz.c a libFuzzer target; support/ serves them all.
pkg_check_modules(TEST_LIBRARIES REQUIRED IMPORTED_TARGET cmocka libbrotlienc)

file(GLOB SUPPORT CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${SUPPORT})
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC TALKMAP_SOURCE_DIR="${CMAKE_SOURCE_DIR}")
target_compile_options(test_support PUBLIC -Wall -Wextra -Wno-unused-parameter)
target_link_options(test_support PUBLIC ${TEST_LINK_OPTIONS})
target_link_libraries(test_support PUBLIC talkmap_core PkgConfig::TEST_LIBRARIES)

# A target keeps its corpus between runs, and takes seeds and a dictionary from fuzz/ if it has them.
function(add_fuzz_test target)
    string(REGEX REPLACE "_fuzz$" "" name ${target})
    set(corpus ${CMAKE_BINARY_DIR}/corpus/${name})
    file(MAKE_DIRECTORY ${corpus})
    file(GLOB seeds fuzz/seeds/${name})
    file(GLOB dictionary fuzz/${name}.dict)
    list(TRANSFORM dictionary PREPEND -dict=)
    if(NOT FUZZ_SECONDS)
        set(FUZZ_SECONDS 5)
        set(fixed_seed -seed=1) # so that a short run's verdict can be repeated
    endif()
    add_test(NAME ${target} COMMAND ${target} -max_total_time=${FUZZ_SECONDS} -timeout=25 -verbosity=0 ${fixed_seed}
        -artifact_prefix=${CMAKE_BINARY_DIR}/${name}- ${dictionary} ${corpus} ${seeds})
    math(EXPR timeout "${FUZZ_SECONDS} + 600")
    set_tests_properties(${target} PROPERTIES TIMEOUT ${timeout})
endfunction()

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
        add_fuzz_test(${name})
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
