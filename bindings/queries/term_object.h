/* The Lua userdata of a query term, which belongs to no world. */
#ifndef KIN_QUERIES_TERM_OBJECT_H
#define KIN_QUERIES_TERM_OBJECT_H

#include "kin/query.h"
#include "lua/class.h"

/*
 * Its user value is an array of its `item_count` items: types as handles or names, and other terms. For kin.via and
 * kin.up those are the type that is read, and then the links. At KIN_TERM_VARIABLE_KEY it has the name of its variable.
 */
typedef struct kin_lua_term {
    kin_term_op op;
    bool passes_value;
    bool read_only;
    bool optional;
    bool is_about_this; /* its x is kin.this */
    int item_count;
    int depth; /* how many levels of terms lie inside it */
    uint32_t cluster;
    kin_entity target;
} kin_lua_term;

enum {
    KIN_TERM_VARIABLE_KEY = -1
};

extern const kin_lua_class kin_lua_term_class;

/* Returns a new term to Lua. Its items are the first `item_count` values on the stack. */
int kin_lua_return_term(lua_State *L, kin_lua_term model);

/* Pushes the value of kin.this. */
void kin_lua_push_this(lua_State *L);

#endif
