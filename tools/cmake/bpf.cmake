# Compiles each bpf/NAME.bpf.c and wraps it as NAME.skel.h in BPF_OUTPUT, which embeds it in the binary.
find_program(BPF_CLANG clang REQUIRED)
file(GLOB UBUNTU_TOOLS /usr/lib/linux-tools/*) # the bpftool on its PATH works only with the running kernel's package
find_program(BPFTOOL bpftool HINTS ${UBUNTU_TOOLS} PATHS /usr/sbin /sbin REQUIRED)

set(BPF_OUTPUT ${CMAKE_BINARY_DIR}/bpf)
file(MAKE_DIRECTORY ${BPF_OUTPUT})
set(BPF_ARCH x86)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    set(BPF_ARCH arm64)
endif()
set(BPF_FLAGS -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_${BPF_ARCH} 
    -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -idirafter ${CMAKE_SYSROOT}/usr/include)
list(JOIN BPF_FLAGS "\n" BPF_FLAG_LINES)
file(WRITE ${BPF_OUTPUT}/compile_flags.txt "${BPF_FLAG_LINES}\n") # for clang-tidy -p

file(GLOB BPF_SOURCES CONFIGURE_DEPENDS bpf/*.bpf.c)
file(GLOB BPF_HEADERS CONFIGURE_DEPENDS bpf/*.h)
set(BPF_SKELETONS)
foreach(source ${BPF_SOURCES})
    get_filename_component(name ${source} NAME_WE)
    # `gen object` leaves the DWARF behind and keeps the BTF.
    add_custom_command(OUTPUT ${BPF_OUTPUT}/${name}.skel.h
        COMMAND ${BPF_CLANG} ${BPF_FLAGS} -Wall -Wextra -Wno-unused-parameter $<$<BOOL:${TALKMAP_WERROR}>:-Werror>
                -c ${source} -o ${name}.debug.o
        COMMAND ${BPFTOOL} gen object ${name}.o ${name}.debug.o
        COMMAND ${BPFTOOL} gen skeleton ${name}.o name ${name}_bpf > ${name}.skel.tmp
        COMMAND ${CMAKE_COMMAND} -E rename ${name}.skel.tmp ${name}.skel.h
        DEPENDS ${source} ${BPF_HEADERS}
        WORKING_DIRECTORY ${BPF_OUTPUT}
        COMMAND_EXPAND_LISTS)
    list(APPEND BPF_SKELETONS ${BPF_OUTPUT}/${name}.skel.h)
endforeach()
add_custom_target(bpf_skeletons DEPENDS ${BPF_SKELETONS})
