/* Query terms, which belong to no world, and making a query of them. */
#include "lua/arguments.h"
#include "lua/cached_access.h"
#include "lua/class.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "queries/query_object.h"

#include <string.h>

/*
 * The userdata of a term. Its user value is an array of its types, as handles or names. For kin.via, the array has the
 * type that is read from the target, and then the link type.
 */
typedef struct term {
    kin_term_op op;
    bool passes_value;
    bool read_only;
    int type_count;
    uint32_t cluster;
    kin_entity target;
} term;

static const kin_lua_class term_class = {.name = "query term"};

static void check_type_or_name(lua_State *L, int index) {
    const kin_lua_handle *handle = kin_lua_test_handle(L, index);
    if (handle ? handle->field != 0 : lua_type(L, index) != LUA_TSTRING)
        kin_lua_expected(L, index, "a type or its name");
}

/* Returns a new term to Lua. Its types are the first `type_count` arguments. */
static int return_term(lua_State *L, term model) {
    for (int i = 1; i <= model.type_count; i++)
        check_type_or_name(L, i);
    *(term *)kin_lua_new(L, &term_class, sizeof model, NULL) = model;
    lua_createtable(L, model.type_count, 0);
    for (int i = 1; i <= model.type_count; i++) {
        lua_pushvalue(L, i);
        lua_rawseti(L, -2, i);
    }
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static void check_argument_count(lua_State *L, int count) {
    if (lua_gettop(L) > count)
        kin_lua_error(L, "expected %d argument%s, got %d", count, count == 1 ? "" : "s", lua_gettop(L));
    lua_settop(L, count);
}

/*
 * If the first argument is kin.read(T) or kin.optional(T), replaces it by T and returns that term. Otherwise returns
 * the term for a bare type.
 */
static term unwrap(lua_State *L) {
    const term *inner = kin_lua_test(L, 1, &term_class);
    if (!inner || !inner->passes_value || inner->op == KIN_TERM_VIA)
        return (term){.op = KIN_TERM_HAS, .passes_value = true, .type_count = 1};
    term model = *inner;
    lua_getiuservalue(L, 1, 1);
    (lua_rawgeti)(L, -1, 1);
    lua_replace(L, 1);
    return model;
}

static int term_read(lua_State *L) {
    check_argument_count(L, 1);
    term model = unwrap(L);
    model.read_only = true;
    return return_term(L, model);
}

static int term_optional(lua_State *L) {
    check_argument_count(L, 1);
    term model = unwrap(L);
    model.op = KIN_TERM_OPTIONAL;
    return return_term(L, model);
}

static int term_via(lua_State *L) {
    check_argument_count(L, 2);
    lua_insert(L, 1);
    if (unwrap(L).op == KIN_TERM_OPTIONAL) kin_lua_error(L, "the target's type cannot be optional");
    return return_term(L, (term){.op = KIN_TERM_VIA, .passes_value = true, .read_only = true, .type_count = 2});
}

static int return_filter(lua_State *L, kin_term_op op) {
    if (op == KIN_TERM_ANY) check_type_or_name(L, 1);
    return return_term(L, (term){.op = op, .type_count = lua_gettop(L)});
}

static int term_all(lua_State *L) {
    return return_filter(L, KIN_TERM_HAS);
}

static int term_none(lua_State *L) {
    return return_filter(L, KIN_TERM_NOT);
}

static int term_any(lua_State *L) {
    return return_filter(L, KIN_TERM_ANY);
}

static int term_target(lua_State *L) {
    check_argument_count(L, 2);
    kin_entity target;
    if (!kin_lua_to_entity(L, 2, &target)) kin_lua_expected(L, 2, "an entity");
    return return_term(L, (term){.op = KIN_TERM_TARGET, .type_count = 1, .target = target});
}

static int term_linked(lua_State *L) {
    check_argument_count(L, 1);
    return return_filter(L, KIN_TERM_LINKED);
}

static int term_cluster(lua_State *L) {
    check_argument_count(L, 1);
    uint32_t cluster = (uint32_t)kin_lua_check_integer(L, 1, "a cluster", 0, UINT32_MAX);
    return return_term(L, (term){.op = KIN_TERM_CLUSTER, .cluster = cluster});
}

typedef struct builder {
    lua_State *L;
    kin_lua_world *world;
    uint32_t term_count;
    uint32_t argument_count;
    kin_term terms[KIN_MAX_TERMS];
    kin_lua_argument arguments[KIN_LUA_MAX_ARGUMENTS];
} builder;

static void add_term(builder *self, kin_term model) {
    if (self->term_count == KIN_MAX_TERMS) kin_lua_error(self->L, "a query has at most %d terms", KIN_MAX_TERMS);
    self->terms[self->term_count++] = model;
}

static kin_lua_argument argument_of(const kin_lua_handle *type, const kin_term *terms, uint32_t index) {
    return (kin_lua_argument){.type = type,
                              .term = index,
                              .optional = terms[index].op == KIN_TERM_OPTIONAL,
                              .read_only = terms[index].access == KIN_READ,
                              .has_holder = kin_term_has_holder(&terms[index])};
}

uint32_t kin_lua_find_arguments(lua_State *L, kin_lua_world *world, const kin_query *query,
                                kin_lua_argument *arguments) {
    uint32_t count = 0;
    for (uint32_t i = 0; i < query->term_count; i++)
        if (kin_term_is_argument(&query->terms[i]))
            arguments[count++] = argument_of(kin_lua_type_handle(L, world, query->terms[i].type), query->terms, i);
    return count;
}

static void add_argument(builder *self, const kin_lua_handle *type, kin_term model) {
    if (self->argument_count == KIN_LUA_MAX_ARGUMENTS)
        kin_lua_error(self->L, "a query passes at most %d values; put the other types in kin.all",
                      KIN_LUA_MAX_ARGUMENTS);
    model.type = type->type;
    add_term(self, model);
    self->arguments[self->argument_count++] = argument_of(type, self->terms, self->term_count - 1);
}

/* Returns the type at position `n` of the array on top. */
static const kin_lua_handle *nth_type(const builder *self, int n, unsigned kinds) {
    (lua_rawgeti)(self->L, -1, n);
    const kin_lua_handle *type = kin_lua_type_at(self->L, self->world, -1, kinds);
    lua_pop(self->L, 1);
    return type;
}

static void add_given_term(builder *self, int index) {
    lua_State *L = self->L;
    const term *given = kin_lua_cached_handle(L, self->world, index, 0) ? NULL : kin_lua_test(L, index, &term_class);
    if (!given) {
        if (!lua_isuserdata(L, index) && lua_type(L, index) != LUA_TSTRING)
            kin_lua_expected(L, index, "a type or a query term");
        add_argument(self, kin_lua_type_at(L, self->world, index, KIN_LUA_ANY_KIND), (kin_term){.op = KIN_TERM_HAS});
        return;
    }
    lua_getiuservalue(L, index, 1);
    if (given->passes_value) {
        const kin_lua_handle *type = nth_type(self, 1, KIN_LUA_ANY_KIND);
        kin_term model = {.op = given->op, .access = given->read_only ? KIN_READ : KIN_WRITE};
        if (given->op == KIN_TERM_VIA) model.link = nth_type(self, 2, 1 << KIN_LINK)->type;
        add_argument(self, type, model);
    } else if (given->op == KIN_TERM_CLUSTER) {
        add_term(self, (kin_term){.op = given->op, .access = KIN_NO_ACCESS, .group = given->cluster});
    } else {
        bool of_links = given->op == KIN_TERM_TARGET || given->op == KIN_TERM_LINKED;
        kin_term model = {.op = given->op, .access = KIN_NO_ACCESS, .target = given->target};
        if (given->op == KIN_TERM_ANY) model.group = self->term_count;
        for (int i = 1; i <= given->type_count; i++) {
            model.type = nth_type(self, i, of_links ? KIN_LUA_LINK_KINDS : KIN_LUA_ANY_KIND)->type;
            add_term(self, model);
        }
    }
    lua_pop(L, 1);
}

/* Returns a number that is the same for all of the world's queries with the same arguments. */
static uint32_t find_shape(const builder *self) {
    lua_State *L = self->L;
    uint32_t key[KIN_LUA_MAX_ARGUMENTS];
    for (uint32_t i = 0; i < self->argument_count; i++) {
        const kin_lua_argument *argument = &self->arguments[i];
        key[i] = argument->type->type << 3 | (uint32_t)argument->has_holder << 2 | (uint32_t)argument->optional << 1 |
                 argument->read_only;
    }
    int top = lua_gettop(L);
    kin_lua_push_slot(L, self->world, KIN_VAULT_SHAPES);
    lua_pushlstring(L, self->argument_count ? (const char *)key : "", self->argument_count * sizeof *key);
    lua_pushvalue(L, -1);
    uint32_t shape = lua_rawget(L, top + 1) == LUA_TNIL ? 0 : (uint32_t)lua_tointeger(L, -1);
    if (!shape) {
        shape = ++kin_lua_box_of(self->world)->last_shape;
        lua_pop(L, 1);
        lua_pushinteger(L, shape);
        lua_rawset(L, top + 1);
    }
    lua_settop(L, top);
    return shape;
}

kin_lua_query *kin_lua_push_query(lua_State *L, kin_lua_world *world, int first, int count) {
    builder self;
    self.L = L;
    self.world = world;
    self.term_count = self.argument_count = 0;
    first = lua_absindex(L, first);
    luaL_checkstack(L, 8, NULL);
    for (int i = 0; i < count; i++)
        add_given_term(&self, first + i);

    size_t terms_size = self.term_count * sizeof(kin_term);
    size_t arguments_size = self.argument_count * sizeof(kin_lua_argument);
    const size_t size = sizeof(kin_lua_query) + sizeof(kin_kept_spans) + terms_size + arguments_size;
    kin_lua_query *query = kin_lua_new(L, &kin_lua_query_class, size, world);
    query->kept = (kin_kept_spans *)(void *)(query + 1);
    query->world = world;
    query->arguments = memcpy((char *)(query->kept + 1) + terms_size, self.arguments, arguments_size);
    query->argument_count = self.argument_count;
    query->shape = find_shape(&self);
    const kin_term *terms = memcpy(query->kept + 1, self.terms, terms_size);
    kin_status status = kin_query_init(&query->query, kin_lua_core(L, world), terms, self.term_count);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    return query;
}

static int world_query(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_lua_push_query(L, world, 2, lua_gettop(L) - 1);
    return 1;
}

const luaL_Reg kin_lua_world_query_methods[] = {{"query", world_query}, {NULL, NULL}};

const luaL_Reg kin_lua_term_functions[] = {{"read", term_read},       {"optional", term_optional},
                                           {"via", term_via},         {"all", term_all},
                                           {"none", term_none},       {"any", term_any},
                                           {"target", term_target},   {"linked", term_linked},
                                           {"cluster", term_cluster}, {NULL, NULL}};
