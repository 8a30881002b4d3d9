# The C core and its tests.

find_package(Threads REQUIRED)

# xxHash and cglm are used as headers alone. Copying them keeps the rest of /usr/include out of a cross build.
find_path(KIN_XXHASH_INCLUDE_DIR xxhash.h PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
find_path(KIN_CGLM_INCLUDE_DIR cglm/cglm.h PATHS /usr/include /usr/local/include NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(third_party ${PROJECT_BINARY_DIR}/third_party)
file(COPY ${KIN_XXHASH_INCLUDE_DIR}/xxhash.h ${KIN_CGLM_INCLUDE_DIR}/cglm DESTINATION ${third_party}
     FOLLOW_SYMLINK_CHAIN)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
set(vector_sources ${sources})
list(FILTER vector_sources INCLUDE REGEX "/core/src/vector/")
kin_set_hot_loop_flags(${vector_sources} src/query/gather_columns.c)
kin_set_simd_flags(${sources})
# Where gcc 12 vectorises products that are added and subtracted in turn, it fuses them in spite of -ffp-contract=off.
set_property(SOURCE src/transform/local.c src/transform/pose.c APPEND PROPERTY COMPILE_OPTIONS
             $<$<C_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)

function(kin_add_core target kind)
  add_library(${target} ${kind} ${sources})
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE src)
  target_include_directories(${target} SYSTEM PRIVATE ${third_party})
  target_link_libraries(${target} PUBLIC "$<$<NOT:$<BOOL:${WIN32}>>:Threads::Threads;m>")
endfunction()

kin_add_core(kin_core STATIC)
kin_name_library(kin_core kin)

if(KIN_SHARED_LIBS)
  # Compiled again so that only shared libraries export the API, and a plug-in that links kin statically does not.
  kin_add_core(kin_core_exported OBJECT)
  target_compile_definitions(kin_core_exported PRIVATE KIN_BUILDING_SHARED)
  add_library(kin_core_shared SHARED)
  target_link_libraries(kin_core_shared PRIVATE kin_core_exported)
  kin_name_library(kin_core_shared kin)
endif()
kin_write_example_flags(core)

if(NOT KIN_TESTS)
  return()
endif()

find_path(KIN_CMOCKA_INCLUDE_DIR cmocka.h REQUIRED)
find_library(KIN_CMOCKA_LIBRARY cmocka REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
add_library(kin_test_support STATIC ${support_sources})
target_include_directories(kin_test_support PUBLIC src tests)
target_include_directories(kin_test_support SYSTEM PUBLIC ${KIN_CMOCKA_INCLUDE_DIR} ${third_party})
target_link_libraries(kin_test_support PUBLIC kin_core ${KIN_CMOCKA_LIBRARY})
# Tests leave the rest of a descriptor at its defaults.
target_compile_options(kin_test_support PUBLIC $<$<C_COMPILER_ID:GNU,Clang,AppleClang>:-Wno-missing-field-initializers>)

# The fuzz targets are linked by dev-parts/fuzz_snapshot.sh. Compiling them here keeps them building, and in the linter's sight.
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
add_library(kin_fuzz_targets OBJECT ${fuzz_sources})
target_link_libraries(kin_fuzz_targets PRIVATE kin_test_support)

add_custom_target(c_tests)
function(kin_add_test name source)
  add_executable(${name} ${source})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name} PRIVATE kin_test_support)
  add_dependencies(c_tests ${name})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endfunction()

file(GLOB tests CONFIGURE_DEPENDS tests/*_test.c)
foreach(source IN LISTS tests)
  cmake_path(GET source STEM name)
  kin_add_test(${name} ${source})
endforeach()
