/*
 * The Lua values that objects and `any` fields hold. The core knows each by a kin_object. For a stored value, the
 * kin_object is a key in the table KIN_VAULT_OBJECTS. For a lent value, it says where the caller keeps the value: on
 * the Lua stack, or in a scratch's table. Such a table is found in KIN_VAULT_LOANS under a number, its "loan".
 *
 * The core copies objects in the middle of its operations, where no finalizer may run. Filling a table never starts the
 * collector, but making one does, so deep copies take their tables from a stock of empty ones. Refilling the stock
 * inside an operation has to stop the collector, and restarting the collector begins a cycle. To make that rare, the
 * stock is refilled between the game's frames, and it grows each time it runs out, up to a limit that is in proportion
 * to Lua's heap.
 */
#include "lua/objects.h"

#include <assert.h>
#include <limits.h>

#include "kin/changes.h"
#include "kin/unstable/object_owner.h"
#include "lua/access.h"
#include "lua/errors.h"
#include "lua/gateway.h"
#include "lua/object_equality.h"
#include "lua/scratch.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

/*
 * From its top bits down, a kin_object holds this tag, a loan and a number. The tag distinguishes it from a C host's
 * objects. If the loan is 0, the number is a key in KIN_VAULT_OBJECTS. If the loan is ON_STACK, the number is a stack
 * index. Any other loan is the key of a scratch's table in KIN_VAULT_LOANS, and the number is a key in that table.
 */
#define TAG (UINT64_C(0xb7) << TAG_SHIFT)

enum {
    TAG_SHIFT = 56,
    LOAN_SHIFT = 32,
    ON_STACK = (1 << (TAG_SHIFT - LOAN_SHIFT)) - 1,
    LAST_LOAN = ON_STACK - 1,
    FIRST_CAPACITY = 16,
    STOCK_GROWTH = 4,
    BASE_STOCK_LIMIT = 1024,
    TABLES_FOR_EACH_KILOBYTE = 4 /* limits the stock of tables to about a quarter of Lua's heap */
};

static kin_object make_object(uint32_t loan, int number) {
    return TAG | (kin_object)loan << LOAN_SHIFT | (uint32_t)number;
}

static int number_of(kin_object object) {
    return (int)(object & INT_MAX);
}

static int loan_of(kin_object object) {
    return (int)(object >> LOAN_SHIFT & ON_STACK);
}

static bool is_stored(const kin_lua_box *box, kin_object object) {
    return object - TAG - 1 < (kin_object)box->object_capacity;
}

/* Tells whether `object` is one that the binding has stored or lent. */
static bool owns_object(void *context, kin_object object) {
    kin_lua_world *world = context;
    int number = number_of(object), loan = loan_of(object);
    if (loan == 0) return is_stored(kin_lua_box_of(world), object);
    if (object != make_object((uint32_t)loan, number) || number == 0) return false;
    if (loan == ON_STACK) {
        lua_State *L = kin_lua_callback_thread(world, 0);
        return L && number <= lua_gettop(L);
    }
    bool is_lent = lua_rawgeti(world->vault, KIN_VAULT_LOANS, loan) == LUA_TTABLE &&
                   lua_rawgeti(world->vault, -1, number) != LUA_TNIL;
    lua_settop(world->vault, KIN_VAULT_TOP);
    return is_lent;
}

kin_object kin_lua_lend_argument(int index) {
    return make_object(ON_STACK, index);
}

kin_object kin_lua_lend(kin_lua_scratch *scratch, int index) {
    lua_State *L = scratch->L;
    if (lua_isnoneornil(L, index)) return 0;
    if (scratch->world->guest) kin_lua_error(L, "object and any values stay on the main thread");
    int number = kin_lua_scratch_keep(scratch, index);
    if (!scratch->loan) {
        kin_lua_box *box = kin_lua_box_of(scratch->world);
        scratch->loan = box->last_loan = box->last_loan % LAST_LOAN + 1;
        lua_pushvalue(L, scratch->slot);
        kin_lua_pop_into_item(L, scratch->world, KIN_VAULT_LOANS, (int)scratch->loan);
    }
    return make_object(scratch->loan, number);
}

static void push_object(lua_State *L, const kin_lua_world *world, kin_object object) {
    int number = number_of(object), loan = loan_of(object);
    if (loan == ON_STACK) {
        lua_pushvalue(L, number);
    } else if (!loan) {
        kin_lua_push_item(L, world, KIN_VAULT_OBJECTS, number);
    } else {
        if (lua_rawgeti(world->vault, KIN_VAULT_LOANS, loan) == LUA_TTABLE) (void)lua_rawgeti(world->vault, -1, number);
        lua_xmove(world->vault, L, 1);
        lua_settop(world->vault, KIN_VAULT_TOP);
    }
}

void kin_lua_push_object(lua_State *L, kin_lua_world *world, kin_object object) {
    if (world->guest) kin_lua_error(L, "object and any values stay on the main thread");
    push_object(L, world, object);
}

typedef struct copier {
    const kin_lua_world *world;
    kin_lua_box *box; /* supplies the stock of tables; NULL where finalizers may run */
    bool stopped_collector;
    bool deep;
} copier;

/* lua_newtable may run a finalizer that takes tables from the stock, so `spare_tables` is read again after it. */
void kin_lua_stock_tables(lua_State *L, kin_lua_world *world) {
    kin_lua_box *box = kin_lua_box_of(world);
    while (box->spare_tables < box->table_stock_size) {
        lua_newtable(L);
        kin_lua_pop_into_item(L, world, KIN_VAULT_TABLES, box->spare_tables + 1);
        box->spare_tables++;
    }
}

static void restock(lua_State *L, copier *self) {
    kin_lua_box *box = self->box;
    if (kin_lua_stop_collector(L)) self->stopped_collector = true;
    int kilobytes = lua_gc(L, LUA_GCCOUNT, 0); /* LUA_GCCOUNT gives -1 inside a finalizer. */
    int64_t limit = BASE_STOCK_LIMIT + (int64_t)(kilobytes > 0 ? kilobytes : 0) * TABLES_FOR_EACH_KILOBYTE;
    int64_t wanted = box->table_stock_size ? (int64_t)box->table_stock_size * STOCK_GROWTH : FIRST_CAPACITY;
    box->table_stock_size = (int)(wanted < limit ? wanted : limit);
    kin_lua_stock_tables(L, &box->world);
}

static void push_table(lua_State *L, copier *self) {
    kin_lua_box *box = self->box;
    if (!box) {
        lua_newtable(L);
        return;
    }
    if (!box->spare_tables) restock(L, self);
    kin_lua_push_item(L, &box->world, KIN_VAULT_TABLES, box->spare_tables);
    lua_pushboolean(box->world.vault, false);
    lua_rawseti(box->world.vault, KIN_VAULT_TABLES, box->spare_tables--);
}

const char *kin_lua_class_of(lua_State *L, const kin_lua_world *world, int index) {
    if (!lua_getmetatable(L, index)) return NULL;
    lua_xmove(L, world->vault, 1);
    const char *name =
        lua_rawget(world->vault, KIN_VAULT_CLASSES) == LUA_TSTRING ? lua_tostring(world->vault, -1) : NULL;
    lua_pop(world->vault, 1);
    return name;
}

bool kin_lua_is_plain_table(lua_State *L, const kin_lua_world *world, int index) {
    if (!lua_istable(L, index)) return false;
    if (!lua_getmetatable(L, index)) return true;
    lua_pop(L, 1);
    return kin_lua_class_of(L, world, index) != NULL;
}

/* The stack slots of a deep copy. The WORK table maps originals to copies, and lists the originals still to copy. */
enum {
    ROOT,
    ROOT_COPY,
    WORK,
    SOURCE,
    TARGET,
    KEY,
    VALUE
};

/* Pushes the value at `index`, or its copy if it is a plain table. A new copy starts empty and is queued. */
static void push_copy_of(lua_State *L, copier *self, int base, int index, int *pending) {
    lua_pushvalue(L, index);
    if (!kin_lua_is_plain_table(L, self->world, index)) return;
    if (lua_isnil(L, base + WORK)) {
        push_table(L, self);
        lua_replace(L, base + WORK);
        lua_pushvalue(L, base + ROOT);
        lua_pushvalue(L, base + ROOT_COPY);
        lua_rawset(L, base + WORK);
    }
    if (lua_rawget(L, base + WORK) != LUA_TNIL) return;
    lua_pop(L, 1);
    push_table(L, self);
    lua_pushvalue(L, index);
    lua_pushvalue(L, -2);
    lua_rawset(L, base + WORK);
    lua_pushvalue(L, index);
    lua_rawseti(L, base + WORK, ++*pending);
}

/* Replaces the plain table on top by its deep copy. */
static void copy_deeply(lua_State *L, copier *self) {
    int base = lua_gettop(L), pending = 0;
    push_table(L, self);
    lua_pushnil(L);
    lua_pushvalue(L, base + ROOT);
    lua_pushvalue(L, base + ROOT_COPY);
    for (;;) {
        for (lua_pushnil(L); lua_next(L, base + SOURCE); lua_pop(L, 1)) {
            push_copy_of(L, self, base, base + KEY, &pending);
            push_copy_of(L, self, base, base + VALUE, &pending);
            lua_rawset(L, base + TARGET);
        }
        if (lua_getmetatable(L, base + SOURCE)) lua_setmetatable(L, base + TARGET);
        if (!pending) break;
        lua_settop(L, base + WORK);
        (void)lua_rawgeti(L, base + WORK, pending--);
        lua_pushvalue(L, -1);
        (void)lua_rawget(L, base + WORK);
    }
    lua_settop(L, base + ROOT_COPY);
    lua_replace(L, base + ROOT);
}

void kin_lua_deep_copy(lua_State *L, const kin_lua_world *world) {
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (kin_lua_is_plain_table(L, world, -1)) copy_deeply(L, &(copier){.world = world});
}

/* Doubles the table of objects. Its free keys form a linked list, so that storing and releasing never allocate. */
static void add_free_objects(lua_State *L, kin_lua_box *box) {
    int count = box->object_capacity ? box->object_capacity : FIRST_CAPACITY, first = box->object_capacity + 1;
    if (count > INT_MAX / 2) return;
    for (int i = 0; i < count; i++) {
        lua_pushinteger(L, i + 1 < count ? first + i + 1 : 0);
        kin_lua_pop_into_item(L, &box->world, KIN_VAULT_OBJECTS, first + i);
    }
    box->object_capacity += count;
    box->free_object = first;
}

static kin_object take_free_object(kin_lua_box *box) {
    lua_State *vault = box->world.vault;
    int object = box->free_object;
    assert(object != 0);
    (lua_rawgeti)(vault, KIN_VAULT_OBJECTS, object);
    box->free_object = (int)lua_tointeger(vault, -1);
    lua_pop(vault, 1);
    return make_object(0, object);
}

static void prepare_copy(lua_State *L, void *context) {
    copier *self = context;
    if (!self->box->free_object) add_free_objects(L, self->box);
    if (self->deep) copy_deeply(L, self);
}

static bool copy_object(void *context, kin_object source, bool deep, kin_object *copy) {
    kin_lua_world *world = context;
    kin_lua_box *box = kin_lua_box_of(world);
    lua_State *L = kin_lua_callback_thread(world, 3);
    if (!L || !owns_object(world, source)) return false;
    push_object(L, world, source);
    copier self = {.world = world, .box = box, .deep = deep && kin_lua_is_plain_table(L, world, -1)};
    if (self.deep || !box->free_object) {
        kin_lua_push_gateway(L, world, (kin_lua_call){prepare_copy, &self});
        lua_insert(L, -2);
        int outcome = lua_pcall(L, 1, 1, 0);
        if (self.stopped_collector) lua_gc(L, LUA_GCRESTART, 0);
        if (outcome != LUA_OK || !box->free_object) {
            lua_pop(L, 1);
            return false;
        }
    }
    /* nil is represented by object 0, since storing nil in KIN_VAULT_OBJECTS would remove the key. */
    *copy = lua_isnil(L, -1) ? 0 : take_free_object(box);
    lua_xmove(L, world->vault, 1);
    if (*copy) lua_rawseti(world->vault, KIN_VAULT_OBJECTS, number_of(*copy));
    lua_settop(world->vault, KIN_VAULT_TOP);
    return true;
}

static void release_object(void *context, kin_object object) {
    kin_lua_box *box = context;
    if (!is_stored(box, object)) return;
    lua_pushinteger(box->world.vault, box->free_object);
    box->free_object = number_of(object);
    lua_rawseti(box->world.vault, KIN_VAULT_OBJECTS, box->free_object);
}

bool kin_lua_store_object(lua_State *L, kin_lua_world *world, kin_object *cell, int index) {
    kin_lua_box *box = kin_lua_box_of(world);
    if (world->guest || (*cell && !is_stored(box, *cell))) return false;
    if (lua_isnoneornil(L, index)) {
        release_object(box, *cell);
        *cell = 0;
        return true;
    }
    if (!*cell && !box->free_object) return false;
    if (!*cell) *cell = take_free_object(box);
    lua_pushvalue(L, index);
    lua_xmove(L, world->vault, 1);
    lua_rawseti(world->vault, KIN_VAULT_OBJECTS, number_of(*cell));
    return true;
}

/* Compares two stored values as rawequal does, except that NaN equals NaN. */
static bool are_same_objects(void *context, kin_object a, kin_object b) {
    lua_State *vault = ((kin_lua_world *)context)->vault;
    (lua_rawgeti)(vault, KIN_VAULT_OBJECTS, number_of(a));
    (lua_rawgeti)(vault, KIN_VAULT_OBJECTS, number_of(b));
    const bool same = lua_rawequal(vault, -1, -2) || (!lua_rawequal(vault, -1, -1) && !lua_rawequal(vault, -2, -2));
    lua_pop(vault, 2);
    return same;
}

void kin_lua_set_object_ops(kin_lua_world *world) {
    kin_world_set_object_identity(world->core, are_same_objects);
    kin_lua_set_object_equality(world);
    kin_world_set_object_owner(world->core, &(kin_object_ops){copy_object, release_object, world}, owns_object);
}
