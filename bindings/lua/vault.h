/* A world's vault: a thread that never runs, whose stack holds the world's Lua values. */
#ifndef KIN_LUA_VAULT_H
#define KIN_LUA_VAULT_H

#include "lua/world_object.h"

/* The indexes on the vault's stack. The stack must fit in a new LuaJIT thread, which has room for 35 values. */
typedef enum kin_lua_slot {
    KIN_VAULT_WORLD = 1,
    KIN_VAULT_ANCHOR, /* the user value of the world and of all that belongs to it */
    KIN_VAULT_GATEWAY,
    KIN_VAULT_REF_METATABLE,
    KIN_VAULT_EDGE_METATABLE, /* nil until an edge ref is made */
    KIN_VAULT_HANDLES,        /* type id, or negated field id -> handle; handle -> name */
    KIN_VAULT_DECLARED,       /* a type's name -> the table of its hooks and other Lua functions */
    KIN_VAULT_OPTIONS,        /* type id -> its table in KIN_VAULT_DECLARED, filled on demand */
    KIN_VAULT_OBSERVERS,      /* an observer's number -> the table of its hooks */
    KIN_VAULT_OVERWRITTEN,    /* the metatable of refs to records with objects, weakly */
    KIN_VAULT_SHARED_REFS,    /* cached refs and views (shared_refs.c) */
    KIN_VAULT_METHODS,        /* type id -> the methods of its refs (ref_methods.h) */
    KIN_VAULT_CLASSES,        /* a class's name -> its metatable; weakly, each metatable that it has had -> the name */
    KIN_VAULT_OBJECTS,        /* object -> value, or the next free object */
    KIN_VAULT_LOANS,          /* loan number -> a scratch's table of lent values, weakly (objects.c) */
    KIN_VAULT_TABLES,         /* empty tables for deep copies */
    KIN_VAULT_SHAPES,         /* a query's arguments -> its shape */
    KIN_VAULT_WALKERS,        /* the threads that have run `each`, weakly */
    KIN_VAULT_FIELDS,         /* type -> the table behind `Type.field` */
    KIN_VAULT_UNDO,           /* in a transaction: a type's name -> its former functions; its id -> its methods */
    KIN_VAULT_SPANS,          /* an array of spans for a walk to reuse (queries/walk.c) */
    KIN_VAULT_LASTING,        /* the table of the latest kin_lua_scratch_open_lasting */
    KIN_VAULT_REASONS,        /* the first of the strings for on_delete's reason, one for each kin_reason */
    KIN_VAULT_TOP = KIN_VAULT_REASONS + KIN_CLOSED
} kin_lua_slot;

/* These three functions move values between the vault and `L`, and never allocate. */
static inline void kin_lua_push_slot(lua_State *L, const kin_lua_world *world, int slot) {
    lua_pushvalue(world->vault, slot);
    lua_xmove(world->vault, L, 1);
}

static inline void kin_lua_push_item(lua_State *L, const kin_lua_world *world, kin_lua_slot slot, int key) {
    (lua_rawgeti)(world->vault, slot, key);
    lua_xmove(world->vault, L, 1);
}

static inline void kin_lua_pop_into_slot(lua_State *L, const kin_lua_world *world, kin_lua_slot slot) {
    lua_xmove(L, world->vault, 1);
    lua_replace(world->vault, slot);
}

/* Empties the table at this index of the vault's stack. */
void kin_lua_empty_slot(const kin_lua_world *world, int slot);

/* Pops a value into a table of the vault. It may raise, but runs no finalizer. */
void kin_lua_pop_into_item(lua_State *L, const kin_lua_world *world, kin_lua_slot slot, int key);

#endif
