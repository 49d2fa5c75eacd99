# What `cmake --install` and the target `package` (a .deb in the build folder) hold.
include(GNUInstallDirs)
install(TARGETS talkmap RUNTIME_DEPENDENCY_SET libraries)
# Zydis has another soname in each Debian release, so the package brings its own.
install(RUNTIME_DEPENDENCY_SET libraries PRE_INCLUDE_REGEXES "^libZy" PRE_EXCLUDE_REGEXES "." DESTINATION lib/talkmap)
install(FILES /usr/share/doc/libzydis-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.zydis OPTIONAL)
set_target_properties(talkmap PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/talkmap")
install(DIRECTORY rules tools/dashboards DESTINATION ${CMAKE_INSTALL_DATADIR}/talkmap)
install(FILES docs/openapi.yaml DESTINATION ${CMAKE_INSTALL_DATADIR}/talkmap)
install(FILES tools/completion/talkmap.bash
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME talkmap)
install(FILES tools/systemd/talkmap.service DESTINATION lib/systemd/system)
install(FILES tools/systemd/tls.conf tools/systemd/profile.conf tools/systemd/java.conf
    DESTINATION ${CMAKE_INSTALL_DATADIR}/talkmap/systemd)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
# What is compiled in has its notice go along.
install(FILES /usr/share/doc/libiberty-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.libiberty OPTIONAL)
if(NOT LLHTTP_LIBRARY)
    install(FILES /usr/share/doc/node-llhttp/copyright
        DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright.llhttp OPTIONAL)
endif()
install(CODE "execute_process(COMMAND gzip -9 --no-name COMMAND_ERROR_IS_FATAL ANY
    INPUT_FILE \"${CMAKE_SOURCE_DIR}/docs/talkmap.1\" OUTPUT_FILE \"${CMAKE_BINARY_DIR}/talkmap.1.gz\")")
install(FILES ${CMAKE_BINARY_DIR}/talkmap.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The talkmap developers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "map of which processes talk to which")
set(CPACK_PACKAGE_DESCRIPTION "Watches a machine's sockets through eBPF or libpcap and prints who calls whom,
with rates, latency, bytes and samples of the calls that failed.")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
