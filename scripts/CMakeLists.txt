# The example host, and the benchmarks that are written in C.

if(TARGET kin_host_lua5.4)
  add_executable(terminal_host hosts/terminal/main.c)
  set_target_properties(terminal_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(terminal_host PRIVATE kin::host)
  add_dependencies(runtime_lua5.4 terminal_host)
endif()

file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.c)
kin_set_hot_loop_flags(${benchmarks})
foreach(source IN LISTS benchmarks)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_link_libraries(bench_${name} PRIVATE kin_core)
endforeach()
