# A script: writes to OUTPUT the C form of the files NAMES (separated by commas) of the folder WEB.
cmake_minimum_required(VERSION 3.20)
include(${CMAKE_CURRENT_LIST_DIR}/web_standalone.cmake)

set(TYPE.html "text/html; charset=utf-8")
set(TYPE.js "text/javascript; charset=utf-8")
set(TYPE.css "text/css; charset=utf-8")
set(TYPE.svg "image/svg+xml")

# The initialiser of a struct slice that holds `text`.
function(make_slice result text)
    string(LENGTH "${text}" length)
    string(HEX "${text}" digits)
    string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
    set(${result} "{\"${escaped}\", ${length}}" PARENT_SCOPE)
endfunction()

set(source "#include \"output/page.h\"\n\nconst struct page_file PAGE_FILES[] = {\n")
string(REPLACE "," ";" names "${NAMES}")
foreach(name IN LISTS names)
    file(READ ${WEB}/${name} text)
    make_slice(slice "${text}")
    cmake_path(GET name EXTENSION LAST_ONLY extension)
    string(APPEND source "    {\"${name}\", \"${TYPE${extension}}\", ${slice}},\n")
endforeach()
string(APPEND source "    {0},\n};\n")

make_standalone(BEFORE_TOPOLOGY AFTER_TOPOLOGY)
foreach(part BEFORE_TOPOLOGY AFTER_TOPOLOGY)
    make_slice(slice "${${part}}")
    string(APPEND source "const struct slice PAGE_${part} = ${slice};\n")
endforeach()
file(WRITE ${OUTPUT} "${source}")
