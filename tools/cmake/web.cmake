# Turns src/web into WEB_SOURCE, the C file that defines what output/page.h declares.
file(GLOB_RECURSE WEB_FILES CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src/web
    src/web/*.html src/web/*.js src/web/*.css src/web/*.svg)
list(FILTER WEB_FILES EXCLUDE REGEX "(^|/)\\.") # editors' lock files
list(TRANSFORM WEB_FILES PREPEND ${PROJECT_SOURCE_DIR}/src/web/ OUTPUT_VARIABLE WEB_PATHS)
list(JOIN WEB_FILES "," WEB_NAMES)

set(WEB_SOURCE ${CMAKE_BINARY_DIR}/page_files.c)
add_custom_command(OUTPUT ${WEB_SOURCE}
    COMMAND ${CMAKE_COMMAND} -DWEB=${PROJECT_SOURCE_DIR}/src/web -DNAMES=${WEB_NAMES} -DOUTPUT=${WEB_SOURCE}
            -P ${CMAKE_CURRENT_LIST_DIR}/web_embed.cmake
    DEPENDS ${WEB_PATHS} ${CMAKE_CURRENT_LIST_DIR}/web_embed.cmake ${CMAKE_CURRENT_LIST_DIR}/web_standalone.cmake
    COMMENT "Embedding src/web"
    VERBATIM)
