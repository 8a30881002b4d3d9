# A project that uses kin as a game would: from an installed package, or from the git repository KIN_URL.
cmake_minimum_required(VERSION 3.21)
project(consumer C CXX)

if(KIN_URL)
  include(FetchContent)
  FetchContent_Declare(kin GIT_REPOSITORY ${KIN_URL} GIT_TAG HEAD)
  FetchContent_MakeAvailable(kin)
else()
  find_package(kin 0.1 REQUIRED)
endif()

# Each program is named after the library that it links to.
foreach(name core core_shared host host_shared host_luajit host_luajit_shared)
  if(TARGET kin::${name})
    if(name MATCHES "^core")
      add_executable(${name} core.c)
    else()
      add_executable(${name} host.cpp)
    endif()
    target_compile_options(${name} PRIVATE -Wall -Wextra -Wpedantic -Werror)
    target_link_libraries(${name} PRIVATE kin::${name})
  endif()
endforeach()
