# Compiles each NAME.proto under src/ into talkmap_core. Any NAME.c there can include <NAME.pb-c.h>.
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)

set(PROTOBUF_OUTPUT ${CMAKE_BINARY_DIR}/protobuf)
file(MAKE_DIRECTORY ${PROTOBUF_OUTPUT})
file(GLOB_RECURSE PROTOBUF_SCHEMAS CONFIGURE_DEPENDS src/*.proto)
set(PROTOBUF_SOURCES)
foreach(schema ${PROTOBUF_SCHEMAS})
    get_filename_component(name ${schema} NAME_WE)
    get_filename_component(folder ${schema} DIRECTORY)
    add_custom_command(OUTPUT ${PROTOBUF_OUTPUT}/${name}.pb-c.c ${PROTOBUF_OUTPUT}/${name}.pb-c.h
        COMMAND ${PROTOC_C} --proto_path=${folder} --c_out=${PROTOBUF_OUTPUT} ${schema}
        DEPENDS ${schema})
    file(GLOB_RECURSE users CONFIGURE_DEPENDS src/${name}.c)
    set_source_files_properties(${users} PROPERTIES COMPILE_OPTIONS -isystem${PROTOBUF_OUTPUT})
    list(APPEND PROTOBUF_SOURCES ${PROTOBUF_OUTPUT}/${name}.pb-c.c)
endforeach()
add_custom_target(protobuf_sources DEPENDS ${PROTOBUF_SOURCES})
add_dependencies(bpf_skeletons protobuf_sources) # tools/lint builds that target to get every generated header
target_sources(talkmap_core PRIVATE ${PROTOBUF_SOURCES})
target_link_libraries(talkmap_core PUBLIC PkgConfig::PROTOBUF)
