# The example host.

if(TARGET kin_host_lua5.4)
  add_executable(terminal_host terminal/main.c)
  set_target_properties(terminal_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(terminal_host PRIVATE kin::host)
  add_dependencies(runtime_lua5.4 terminal_host)
endif()
