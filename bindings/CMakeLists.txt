# For each Lua runtime: the module `kin.native`, the host library and the `kin` command.

if(NOT kin_runtimes)
  return()
endif()

file(GLOB_RECURSE binding_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER binding_sources EXCLUDE REGEX "^(host|cli|server)/|/tests/")
file(GLOB host_sources CONFIGURE_DEPENDS host/*.c)
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)

# The scalar tier copies its values word by word. A vector load of two words that were just stored stalls a processor.
file(GLOB scalar_sources scalar/*.c)
set_property(SOURCE ${scalar_sources} APPEND PROPERTY COMPILE_OPTIONS
             "$<$<C_COMPILER_ID:GNU,Clang,AppleClang>:-fno-tree-slp-vectorize;-fno-math-errno>")

# These folders are the parts of the binding. The module opens those of equal `order` as they are listed here.
set(generated ${PROJECT_BINARY_DIR}/generated)
set(parts bytecode collector commands events ffi grids jobs scalar monitor reflect reload snapshot systems tiers time transform vector)
list(TRANSFORM parts REPLACE "(.+)" " X(\\1)")
list(JOIN parts "" parts)
file(CONFIGURE OUTPUT ${generated}/kin_parts.h
     CONTENT "/* Generated: the parts of the binding. */\n#define KIN_LUA_PARTS(X)${parts}\n")

# Makes an object library that holds the files under `root` that match `pattern`, as the C array `array`.
function(kin_embed target array root pattern)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS ${root}/${pattern})
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(
    OUTPUT ${generated}/${target}.c
    COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DPATTERN=${pattern} -DARRAY=${array} -DOUTPUT=${generated}/${target}.c
            -P ${script}
    DEPENDS ${files} ${script} VERBATIM)
  add_library(${target} OBJECT ${generated}/${target}.c)
  target_include_directories(${target} PRIVATE .)
endfunction()
kin_embed(kin_embedded kin_embedded_modules ${PROJECT_SOURCE_DIR}/lua kin/*.lua)

include(server/server.cmake)
include(cli/new_project.cmake)

if(KIN_TESTS)
  kin_add_test(choice_test tiers/tests/choice_test.c)
  target_sources(choice_test PRIVATE tiers/choice.c)
  target_include_directories(choice_test PRIVATE .)
endif()

# Called from kin_add_runtime, whose variables it reads.
function(kin_add_host target kind)
  add_library(${target} ${kind} ${host_sources} $<TARGET_OBJECTS:kin_embedded> $<TARGET_OBJECTS:kin_binding_${runtime}>)
  kin_name_library(${target} kin-host-${runtime})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_include_directories(${target} SYSTEM INTERFACE $<BUILD_INTERFACE:${KIN_${id}_INCLUDE_DIR}>)
  target_link_libraries(${target} PUBLIC "$<BUILD_INTERFACE:${library};${kin_lua_dependencies}>"
                        PRIVATE $<BUILD_INTERFACE:kin_settings_${runtime}>)
  # kin::host stands for the first runtime, which is Lua 5.4 if that is built.
  string(REPLACE "kin_host_${runtime}" "kin::host" alias ${target})
  if(NOT TARGET ${alias})
    add_library(${alias} ALIAS ${target})
  endif()
endfunction()

# Adds the Lua module `kin.NAME`. It takes Lua from the program that loads it: a second copy in one process corrupts both.
function(kin_add_lua_module target runtime name)
  add_library(${target} MODULE)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${runtime}/kin)
  target_link_libraries(${target} PRIVATE $<$<BOOL:${WIN32}>:${library}>)
  target_link_options(${target} PRIVATE $<$<BOOL:${APPLE}>:LINKER:-undefined,dynamic_lookup>)
  if(UNIX AND NOT APPLE)
    # module/resident.c gives the reason.
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  endif()
  add_dependencies(kin_lua_modules_${runtime} ${target})
endfunction()

function(kin_add_runtime runtime command)
  set(id ${kin_id_${runtime}})
  set(library ${KIN_${id}_LIBRARY})

  add_library(kin_settings_${runtime} INTERFACE)
  target_include_directories(kin_settings_${runtime} INTERFACE . include ../core/include ${generated})
  target_include_directories(kin_settings_${runtime} SYSTEM INTERFACE ${KIN_${id}_INCLUDE_DIR})

  # What a runtime's specs need.
  add_custom_target(runtime_${runtime} DEPENDS kin_core)
  add_custom_target(kin_lua_modules_${runtime})
  add_dependencies(runtime_${runtime} kin_lua_modules_${runtime})

  add_library(kin_binding_${runtime} OBJECT ${binding_sources})
  target_link_libraries(kin_binding_${runtime} PUBLIC kin_settings_${runtime})

  if(NOT EMSCRIPTEN)
    kin_add_lua_module(kin_native_${runtime} ${runtime} native)
    target_link_libraries(kin_native_${runtime} PRIVATE kin_binding_${runtime} kin_core)
  endif()

  if(KIN_TESTS AND UNIX AND NOT EMSCRIPTEN)
    # With it the specs make Lua's allocations fail.
    add_library(kin_faults_${runtime} MODULE ${PROJECT_SOURCE_DIR}/spec/support/faults.c)
    set_target_properties(kin_faults_${runtime} PROPERTIES OUTPUT_NAME faults PREFIX ""
                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${runtime}/spec/support)
    target_link_libraries(kin_faults_${runtime} PRIVATE kin_settings_${runtime})
    target_link_options(kin_faults_${runtime} PRIVATE $<$<BOOL:${APPLE}>:LINKER:-undefined,dynamic_lookup>)
    add_dependencies(runtime_${runtime} kin_faults_${runtime})
  endif()

  if(kin_has_server)
    kin_add_server_module(${runtime})
  endif()

  if(NOT library)
    return()
  endif()
  kin_add_host(kin_host_${runtime} STATIC)
  target_link_libraries(kin_host_${runtime} PUBLIC kin_core)
  kin_write_example_flags(${runtime} -I${CMAKE_CURRENT_SOURCE_DIR}/include -I${KIN_${id}_INCLUDE_DIR}
                          $<TARGET_FILE:kin_host_${runtime}> ${library})
  if(KIN_SHARED_LIBS)
    # It holds the core too, since the binding calls parts of the core that no library exports.
    kin_add_host(kin_host_${runtime}_shared SHARED)
    target_compile_definitions(kin_host_${runtime}_shared PRIVATE KIN_BUILDING_SHARED)
    target_link_libraries(kin_host_${runtime}_shared PRIVATE kin_core_exported)
  endif()

  add_executable(kin_cli_${runtime} ${cli_sources})
  # Exports let C modules that scripts require find Lua, where it was linked statically.
  set_target_properties(kin_cli_${runtime} PROPERTIES OUTPUT_NAME ${command} ENABLE_EXPORTS "${UNIX}"
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(kin_cli_${runtime} PRIVATE kin_settings_${runtime} kin_host_${runtime})
  target_link_options(kin_cli_${runtime} PRIVATE $<$<BOOL:${MINGW}>:-municode>)
  add_dependencies(runtime_${runtime} kin_cli_${runtime})
  kin_add_new_project(${runtime})
  if(kin_has_server)
    kin_add_inspector(${runtime})
    target_link_libraries(kin_cli_${runtime} PRIVATE kin_inspector_${runtime})
    target_compile_definitions(kin_cli_${runtime} PRIVATE KIN_HAS_SERVER)
  endif()

  if(KIN_TESTS)
    foreach(name host host_values host_engine)
      kin_add_test(${name}_${runtime}_test host/tests/${name}_test.c)
      target_link_libraries(${name}_${runtime}_test PRIVATE kin_host_${runtime})
    endforeach()
    if(CMAKE_CROSSCOMPILING_EMULATOR)
      target_compile_definitions(host_engine_${runtime}_test PRIVATE KIN_TEST_IS_EMULATED)
    endif()
    if(kin_has_server)
      target_link_libraries(host_engine_${runtime}_test PRIVATE kin_inspector_${runtime})
      target_compile_definitions(host_engine_${runtime}_test PRIVATE KIN_HAS_SERVER)
    endif()
  endif()
endfunction()

if(lua5.4 IN_LIST kin_runtimes)
  kin_add_runtime(lua5.4 kin)
endif()
if(luajit IN_LIST kin_runtimes)
  kin_add_runtime(luajit kin-jit)
endif()
if(lua5.5 IN_LIST kin_runtimes)
  kin_add_runtime(lua5.5 kin-5.5)
endif()
