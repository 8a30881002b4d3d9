# The benchmarks that are written in C.

file(GLOB benchmarks CONFIGURE_DEPENDS features/*.c)
kin_set_hot_loop_flags(${benchmarks})
foreach(source IN LISTS benchmarks)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} ${source})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_link_libraries(bench_${name} PRIVATE kin_core)
endforeach()
