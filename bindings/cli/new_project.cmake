# What `kin new` needs: the files that it writes, and where the Lua package lies as seen from the program.

include(GNUInstallDirs)
kin_embed(kin_templates kin_template_files ${PROJECT_SOURCE_DIR}/templates *)
kin_embed(kin_love_problems kin_love_problems_file ${PROJECT_SOURCE_DIR}/examples/love problems.lua)
kin_embed(kin_types kin_type_files ${PROJECT_SOURCE_DIR}/lua/types *.lua)

# Sets `layout` to a C initialiser of the given folders, relative to `from`.
function(kin_layout from)
  set(items "")
  foreach(folder IN LISTS ARGN)
    file(RELATIVE_PATH folder ${from} ${folder})
    string(APPEND items "\"${folder}\", ")
  endforeach()
  set(layout "{${items}}" PARENT_SCOPE)
endfunction()

function(kin_add_new_project runtime)
  set(prefix ${CMAKE_INSTALL_PREFIX})
  set(version ${kin_lua_version_${runtime}})
  kin_layout(${CMAKE_INSTALL_FULL_BINDIR} ${prefix}/share/lua/${version} ${prefix}/lib/lua/${version}
             ${prefix}/lib/lua/${kin_lua_version_luajit} ${CMAKE_INSTALL_FULL_DATADIR}/kin/types)
  set(installed ${layout})
  kin_layout(${PROJECT_BINARY_DIR}/bin ${PROJECT_SOURCE_DIR}/lua ${PROJECT_BINARY_DIR}/${runtime}
             ${PROJECT_BINARY_DIR}/luajit ${PROJECT_SOURCE_DIR}/lua/types)
  file(CONFIGURE OUTPUT ${generated}/${runtime}/kin_locations.h
       CONTENT "/* Generated: as installed, and as built. */\n#define KIN_LAYOUTS ${installed}, ${layout}\n")
  target_include_directories(kin_cli_${runtime} PRIVATE ${generated}/${runtime})
  target_link_libraries(kin_cli_${runtime} PRIVATE kin_templates kin_love_problems kin_types)
  add_dependencies(kin_cli_${runtime} kin_lua_modules_${runtime})
endfunction()
