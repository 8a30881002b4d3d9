/* The names of the command and of the interpreter, for the runtime that this is built for. */
#ifndef KIN_CLI_PROGRAM_H
#define KIN_CLI_PROGRAM_H

#include "lua/compat.h"

#if KIN_LUAJIT
#define KIN_PROGRAM "kin-jit"
#define KIN_INTERPRETER "luajit"
#elif KIN_LUA55
#define KIN_PROGRAM "kin-5.5"
#define KIN_INTERPRETER "lua5.5"
#else
#define KIN_PROGRAM "kin"
#define KIN_INTERPRETER "lua5.4"
#endif

#endif
