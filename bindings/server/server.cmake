# The inspector's server, which is built only where CivetWeb and Jansson are found. Sets kin_has_server.

set(kin_has_server OFF)
if(NOT KIN_INSPECTOR)
  return()
endif()
if(NOT KIN_INSPECTOR STREQUAL "auto")
  set(required REQUIRED)
endif()
find_path(KIN_CIVETWEB_INCLUDE_DIR civetweb.h ${required})
find_library(KIN_CIVETWEB_LIBRARY civetweb ${required})
find_path(KIN_JANSSON_INCLUDE_DIR jansson.h ${required})
find_library(KIN_JANSSON_LIBRARY jansson ${required})
if(NOT (KIN_CIVETWEB_INCLUDE_DIR AND KIN_CIVETWEB_LIBRARY AND KIN_JANSSON_INCLUDE_DIR AND KIN_JANSSON_LIBRARY))
  message(STATUS "kin: no inspector, since CivetWeb or Jansson was not found")
  return()
endif()
set(kin_has_server ON)

set(server_libraries ${KIN_CIVETWEB_LIBRARY} ${KIN_JANSSON_LIBRARY})
file(GLOB server_sources CONFIGURE_DEPENDS server/*.c)
list(FILTER server_sources EXCLUDE REGEX "/host_inspector\\.c$")
kin_embed(kin_page kin_page_files ${PROJECT_SOURCE_DIR}/inspector/page *)

# The Lua module `kin.server`. It takes only threads, clocks and UTF-8 from the core.
function(kin_add_server_module runtime)
  add_library(kin_server_objects_${runtime} OBJECT ${server_sources})
  target_link_libraries(kin_server_objects_${runtime} PUBLIC kin_settings_${runtime})
  target_include_directories(kin_server_objects_${runtime} SYSTEM PRIVATE ${KIN_CIVETWEB_INCLUDE_DIR}
                             ${KIN_JANSSON_INCLUDE_DIR})
  kin_add_lua_module(kin_server_${runtime} ${runtime} server)
  target_link_libraries(kin_server_${runtime} PRIVATE kin_server_objects_${runtime} kin_page kin_core ${server_libraries})
endfunction()

# The library for hosts. kin::inspector stands for the first runtime, as kin::host does.
function(kin_add_inspector runtime)
  set(target kin_inspector_${runtime})
  add_library(${target} STATIC server/host_inspector.c $<TARGET_OBJECTS:kin_server_objects_${runtime}>
                               $<TARGET_OBJECTS:kin_page>)
  kin_name_library(${target} kin-inspector-${runtime})
  target_link_libraries(${target} PUBLIC kin_host_${runtime} ${server_libraries}
                        PRIVATE $<BUILD_INTERFACE:kin_settings_${runtime}>)
  if(NOT TARGET kin::inspector)
    add_library(kin::inspector ALIAS ${target})
  endif()
  kin_write_example_flags(inspector-${runtime} -I${CMAKE_CURRENT_SOURCE_DIR}/include $<TARGET_FILE:${target}>
                          $<TARGET_FILE:kin_host_${runtime}> ${library} ${server_libraries})
endfunction()
