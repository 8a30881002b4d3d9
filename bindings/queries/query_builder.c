/* Makes a query of a world from Lua's terms. */
#include "lua/cached_access.h"
#include "lua/errors.h"
#include "lua/handles.h"
#include "lua/vault.h"
#include "lua/world_box.h"
#include "lua/world_object.h"
#include "queries/order_terms.h"
#include "queries/query_object.h"
#include "queries/term_object.h"
#include "queries/value_terms.h"

#include <string.h>

typedef struct builder {
    lua_State *L;
    kin_lua_world *world;
    uint32_t term_count;
    uint32_t argument_count;
    uint32_t variable_count;
    kin_text names[KIN_MAX_VARIABLES]; /* the terms on the stack keep these alive */
    kin_term terms[KIN_MAX_TERMS];
} builder;

static kin_term *add_term(builder *self, kin_term model) {
    if (self->term_count == KIN_MAX_TERMS) kin_lua_error(self->L, "a query has at most %d terms", KIN_MAX_TERMS);
    if (model.access != KIN_NO_ACCESS && self->argument_count++ == KIN_LUA_MAX_ARGUMENTS)
        kin_lua_error(self->L, "a query passes at most %d values; put the other types in kin.all",
                      KIN_LUA_MAX_ARGUMENTS);
    self->terms[self->term_count] = model;
    return &self->terms[self->term_count++];
}

/* Makes all the terms that were added after `outer` lie inside it. */
static void close_term(const builder *self, kin_term *outer) {
    outer->nested = (uint32_t)(self->terms + self->term_count - outer - 1);
}

/* ---- Variables ---- */

/* Gives `model` the x of the term whose items are on top. */
static void set_x(builder *self, const kin_lua_term *given, kin_term *model) {
    model->target = given->target;
    if (given->is_about_this) model->variable = KIN_THIS;
    (lua_rawgeti)(self->L, -1, KIN_TERM_VARIABLE_KEY);
    model->text.bytes = lua_tolstring(self->L, -1, &model->text.length);
    lua_pop(self->L, 1);
    if (!model->text.bytes) return;
    for (model->variable = 1; model->variable <= self->variable_count; model->variable++)
        if (strcmp(self->names[model->variable - 1].bytes, model->text.bytes) == 0) return;
    if (self->variable_count == KIN_MAX_VARIABLES)
        kin_lua_error(self->L, "a query has at most %d variables", KIN_MAX_VARIABLES);
    self->names[self->variable_count++] = model->text;
}

/* The rows of an entity are sorted by the variables' numbers, which thus must not depend on the order of the terms. */
static void number_variables_by_name(builder *self) {
    for (kin_term *term = self->terms; self->variable_count > 1 && term != self->terms + self->term_count; term++) {
        if (!term->variable || term->variable == KIN_THIS) continue;
        term->variable = 1;
        for (uint32_t i = 0; i < self->variable_count; i++)
            term->variable += strcmp(self->names[i].bytes, term->text.bytes) < 0;
    }
}

/* ---- Terms. `most` is the most access that a term may have where it stands. ---- */

static void add_given_term(builder *self, int index, kin_access most);

/* Returns the type at position `n` of the array on top. */
static kin_type nth_type(const builder *self, int n, unsigned kinds) {
    (lua_rawgeti)(self->L, -1, n);
    const kin_lua_handle *type = kin_lua_type_at(self->L, self->world, -1, kinds);
    lua_pop(self->L, 1);
    return type->type;
}

static void add_nth_term(builder *self, int n, kin_access most) {
    (lua_rawgeti)(self->L, -1, n);
    add_given_term(self, lua_gettop(self->L), most);
    lua_pop(self->L, 1);
}

static bool is_nth_a_term(const builder *self, int n) {
    (lua_rawgeti)(self->L, -1, n);
    const bool is_term = kin_lua_test(self->L, lua_gettop(self->L), &kin_lua_term_class) != NULL;
    lua_pop(self->L, 1);
    return is_term;
}

static void add_none(builder *self, const kin_lua_term *given) {
    for (int i = 1; i <= given->item_count; i++) {
        if (!is_nth_a_term(self, i)) {
            add_term(self, (kin_term){nth_type(self, i, KIN_LUA_ANY_KIND), KIN_TERM_NOT, .access = KIN_NO_ACCESS});
            continue;
        }
        kin_term *unless = add_term(self, (kin_term){.op = KIN_TERM_UNLESS, .access = KIN_NO_ACCESS});
        add_nth_term(self, i, KIN_NO_ACCESS);
        close_term(self, unless);
    }
}

/* Adds an argument of kin.any as one term, though it may have become none or several. */
static void add_alternative(builder *self, int n) {
    kin_term *first = self->terms + self->term_count;
    add_nth_term(self, n, KIN_NO_ACCESS);
    if (first != self->terms + self->term_count && kin_term_after(first) == self->terms + self->term_count) return;
    const kin_term group = {.op = KIN_TERM_GROUP, .access = KIN_NO_ACCESS};
    const kin_term *last = add_term(self, group);
    memmove(first + 1, first, (size_t)(last - first) * sizeof *first);
    *first = group;
    close_term(self, first);
}

static void add_any(builder *self, const kin_lua_term *given) {
    bool has_terms = false;
    for (int i = 1; i <= given->item_count; i++)
        has_terms |= is_nth_a_term(self, i);
    kin_term model = {
        .op = has_terms ? KIN_TERM_EITHER : KIN_TERM_ANY, .access = KIN_NO_ACCESS, .group = self->term_count};
    kin_term *either = has_terms ? add_term(self, model) : NULL;
    for (int i = 1; i <= given->item_count; i++) {
        if (has_terms) {
            add_alternative(self, i);
        } else {
            model.type = nth_type(self, i, KIN_LUA_ANY_KIND);
            add_term(self, model);
        }
    }
    if (either) close_term(self, either);
}

static void add_look_up(builder *self, const kin_lua_term *given, kin_term model) {
    model.type = nth_type(self, 1, KIN_LUA_ANY_KIND);
    model.link = nth_type(self, 2, 1 << KIN_LINK);
    kin_term *first = add_term(self, model);
    for (int i = 3; i <= given->item_count; i++)
        add_term(self,
                 (kin_term){.op = KIN_TERM_STEP, .access = KIN_NO_ACCESS, .link = nth_type(self, i, 1 << KIN_LINK)});
    close_term(self, first);
}

static void add_on(builder *self, const kin_lua_term *given, kin_term model, kin_access most) {
    kin_term *on = add_term(self, model);
    for (int i = 1; i <= given->item_count; i++)
        add_nth_term(self, i, most == KIN_WRITE ? KIN_READ : most);
    close_term(self, on);
}

static void add_for_each_type(builder *self, const kin_lua_term *given, kin_term model, unsigned kinds) {
    for (int i = 1; i <= given->item_count; i++) {
        model.type = nth_type(self, i, kinds);
        add_term(self, model);
    }
}

static void add_changed(builder *self, const kin_lua_term *given) {
    const uint32_t group = self->term_count;
    if (given->item_count == 0)
        add_term(self, (kin_term){.op = KIN_TERM_CHANGED, .access = KIN_NO_ACCESS, .group = group});
    for (int i = 1; i <= given->item_count; i++)
        add_term(self, kin_lua_changed_term(self->L, self->world, i))->group = group;
}

static void add_given_term(builder *self, int index, kin_access most) {
    lua_State *L = self->L;
    const kin_lua_term *given =
        kin_lua_cached_handle(L, self->world, index, 0) ? NULL : kin_lua_test(L, index, &kin_lua_term_class);
    if (!given) {
        if (!lua_isuserdata(L, index) && lua_type(L, index) != LUA_TSTRING)
            kin_lua_expected(L, index, "a type or a query term");
        add_term(self, (kin_term){kin_lua_type_at(L, self->world, index, KIN_LUA_ANY_KIND)->type, .access = most});
        return;
    }
    luaL_checkstack(L, 8, NULL);
    lua_getiuservalue(L, index, 1);
    kin_term model = {.op = given->op, .access = KIN_NO_ACCESS, .group = given->cluster, .optional = given->optional};
    if (given->passes_value) model.access = given->read_only && most == KIN_WRITE ? KIN_READ : most;
    set_x(self, given, &model);
    switch (given->op) {
    case KIN_TERM_WHERE: add_term(self, kin_lua_where_term(L, self->world)); break;
    case KIN_TERM_CHANGED: add_changed(self, given); break;
    case KIN_TERM_NOT: add_none(self, given); break;
    case KIN_TERM_ANY: add_any(self, given); break;
    case KIN_TERM_ON: add_on(self, given, model, most); break;
    case KIN_TERM_VIA:
    case KIN_TERM_UP: add_look_up(self, given, model); break;
    case KIN_TERM_HAS:
    case KIN_TERM_OPTIONAL: add_for_each_type(self, given, model, KIN_LUA_ANY_KIND); break;
    case KIN_TERM_ORDER:
        for (int i = 1; i <= given->item_count; i++)
            add_term(self, kin_lua_order_key(L, self->world, i));
        break;
    case KIN_TERM_CLUSTER:
    case KIN_TERM_IS:
    case KIN_TERM_VARIABLE: add_term(self, model); break;
    default: add_for_each_type(self, given, model, KIN_LUA_LINK_KINDS);
    }
    lua_pop(L, 1);
}

/* ---- The query ---- */

uint32_t kin_lua_find_arguments(lua_State *L, kin_lua_world *world, const kin_query *query,
                                kin_lua_argument *arguments) {
    uint32_t count = 0;
    for (kin_argument found = {0}; kin_query_next_argument(query, &found); count++) {
        const kin_term *term = found.term;
        const bool is_variable = term->op == KIN_TERM_VARIABLE;
        arguments[count] = (kin_lua_argument){.type = is_variable ? NULL : kin_lua_type_handle(L, world, term->type),
                                              .form = is_variable              ? KIN_LUA_PASSES_ENTITY
                                                      : kin_term_is_edge(term) ? KIN_LUA_PASSES_EDGE
                                                                               : KIN_LUA_PASSES_VALUE,
                                              .index = count,
                                              .term = (uint32_t)(term - query->terms),
                                              .optional = term->op == KIN_TERM_OPTIONAL || term->optional,
                                              .read_only = term->access == KIN_READ,
                                              .has_holder = !found.is_own};
    }
    return count;
}

/* Returns a number that is equal for all of the world's queries with the same arguments and kind of rows. */
static uint32_t find_shape(lua_State *L, const kin_lua_query *query) {
    uint32_t key[1 + KIN_LUA_MAX_ARGUMENTS] = {query->query.traits & (KIN_QUERY_LISTED | KIN_QUERY_POOLED)};
    if (kin_query_byte_test(&query->query)) key[0] |= KIN_QUERY_VALUES;
    for (uint32_t i = 0; i < query->argument_count; i++) {
        const kin_lua_argument *argument = &query->arguments[i];
        key[1 + i] = (argument->type ? argument->type->type : 0) << 5 | (uint32_t)argument->form << 3 |
                     (uint32_t)argument->has_holder << 2 | (uint32_t)argument->optional << 1 | argument->read_only;
    }
    int top = lua_gettop(L);
    kin_lua_push_slot(L, query->world, KIN_VAULT_SHAPES);
    lua_pushlstring(L, (const char *)key, (1 + query->argument_count) * sizeof *key);
    lua_pushvalue(L, -1);
    uint32_t shape = lua_rawget(L, top + 1) == LUA_TNIL ? 0 : (uint32_t)lua_tointeger(L, -1);
    if (!shape) {
        shape = ++kin_lua_box_of(query->world)->last_shape;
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
    self.term_count = self.argument_count = self.variable_count = 0;
    first = lua_absindex(L, first);
    luaL_checkstack(L, 8, NULL);
    for (int i = 0; i < count; i++)
        add_given_term(&self, first + i, KIN_WRITE);
    number_variables_by_name(&self);

    const size_t terms_size = kin_terms_size(self.terms, self.term_count);
    const size_t size =
        sizeof(kin_lua_query) + sizeof(kin_kept_spans) + terms_size + self.argument_count * sizeof(kin_lua_argument);
    kin_lua_query *query = kin_lua_new(L, &kin_lua_query_class, size, world);
    query->kept = (kin_kept_spans *)(void *)(query + 1);
    query->world = world;
    const kin_term *terms = kin_terms_copy(query->kept + 1, self.terms, self.term_count);
    kin_status status = kin_query_init(&query->query, kin_lua_core(L, world), terms, self.term_count);
    if (status != KIN_OK) kin_lua_raise(L, world, status, 0, 0);
    kin_lua_argument *arguments = (kin_lua_argument *)(void *)((char *)(query->kept + 1) + terms_size);
    query->arguments = arguments;
    query->argument_count = kin_lua_find_arguments(L, world, &query->query, arguments);
    query->shape = find_shape(L, query);
    if (query->query.traits & KIN_QUERY_CHANGES) kin_lua_give_baseline(L, query);
    return query;
}

static int world_query(lua_State *L) {
    kin_lua_world *world = kin_lua_self(L);
    kin_lua_push_query(L, world, 2, lua_gettop(L) - 1);
    return 1;
}

const luaL_Reg kin_lua_world_query_methods[] = {{"query", world_query}, {NULL, NULL}};
