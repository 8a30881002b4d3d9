/*
 * Decodes the instances of a snapshot. An instance's data may hold other instances, so a depth-first traversal decodes
 * the inner ones first. In a cycle that is impossible, so `decode` gets a placeholder table, which is replaced once all
 * instances are decoded.
 */
#include "lua/errors.h"
#include "snapshot/transfer.h"

#include <string.h>

enum {
    UNSEEN,
    ON_PATH,
    FINISHED
};

/* A table or an instance on the traversal's path. The image's tables are the first nodes, and its instances follow. */
typedef struct step {
    size_t node;
    const uint8_t *at; /* a table's next datum */
    uint32_t next;     /* how many of the table's values have been visited */
} step;

typedef struct decoding {
    lua_State *L;
    kin_lua_transfer *transfer;
    const kin_image *image;
    step *path;
    size_t depth;
    uint8_t *marks;   /* by node */
    int placeholders; /* a table that maps instance numbers to placeholders, and back */
    bool has_cycle;
} decoding;

static kin_datum data_of(const decoding *self, uint32_t instance) {
    kin_datum data = self->transfer->sources[instance - 1].encoding;
    data.instance = 0;
    return data;
}

/* Pops a value, and gives the table below it a metatable that forwards reads and writes to that value. */
static void forward(lua_State *L) {
    lua_createtable(L, 0, 2);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, "__index");
    lua_insert(L, -2);
    lua_setfield(L, -2, "__newindex");
    lua_setmetatable(L, -2);
}

/* Pushes the instance's placeholder, which forwards to the saved data until the instance is decoded. */
static void push_placeholder(const decoding *self, uint32_t instance) {
    lua_State *L = self->L;
    if (lua_rawgeti(L, self->placeholders, instance) != LUA_TNIL) return;
    lua_pop(L, 1);
    lua_newtable(L);
    kin_lua_push_datum(L, data_of(self, instance));
    forward(L);
    lua_pushvalue(L, -1);
    lua_rawseti(L, self->placeholders, (int)instance);
    lua_pushvalue(L, -1);
    lua_pushinteger(L, (lua_Integer)instance);
    lua_rawset(L, self->placeholders);
}

/* Returns the table's value at `cursor`, stores that value's key in `*key`, and advances the cursor. */
static kin_datum read_pair(const kin_image_table *table, step *cursor, kin_datum *key) {
    *key = (kin_datum){.kind = KIN_DATUM_INTEGER, .integer = (int64_t)cursor->next + 1};
    if (cursor->next++ >= table->items) *key = kin_datum_read(&cursor->at);
    return kin_datum_read(&cursor->at);
}

/* Pops a value into one of the image's tables. */
static void pop_into_table(lua_State *L, size_t table, kin_datum key) {
    (void)lua_rawgeti(L, KIN_TRANSFER_TABLES, (int)table + 1);
    kin_lua_push_datum(L, key);
    lua_pushvalue(L, -3);
    lua_rawset(L, -3);
    lua_pop(L, 2);
}

static void insert_placeholders(const decoding *self) {
    for (uint32_t i = 0; i < self->image->table_count; i++) {
        const kin_image_table *table = &self->image->tables[i];
        for (step cursor = {.at = table->data}; cursor.next < table->items + table->pairs;) {
            kin_datum key, value = read_pair(table, &cursor, &key);
            if (!value.instance) continue;
            push_placeholder(self, value.instance);
            pop_into_table(self->L, i, key);
        }
    }
}

static void decode_instance(const decoding *self, uint32_t instance) {
    lua_State *L = self->L;
    self->transfer->site = &self->transfer->sources[instance - 1].site;
    kin_lua_push_datum(L, data_of(self, instance));
    kin_lua_apply_codec(L, self->transfer, "decode");
    /*
     * A closure that `decode` has made may keep the placeholder, so the placeholder forwards to the decoded instance.
     */
    if (lua_rawgeti(L, self->placeholders, instance) != LUA_TNIL) {
        lua_pushvalue(L, -2);
        forward(L);
    }
    lua_pop(L, 1);
    lua_rawseti(L, KIN_TRANSFER_INSTANCES, (int)instance);
}

/* Puts the node on the path and returns true, unless it has been visited before. */
static bool enter(decoding *self, size_t node) {
    self->has_cycle |= self->marks[node] == ON_PATH;
    if (self->marks[node] != UNSEEN) return false;
    self->marks[node] = ON_PATH;
    const uint8_t *data = node < self->image->table_count ? self->image->tables[node].data : NULL;
    self->path[self->depth++] = (step){.node = node, .at = data};
    return true;
}

/*
 * Goes through the table's remaining values, and stores the decoded instances among them in the Lua table. At a table
 * or instance that has not been visited, it puts that on `self->path` and returns false; the next call for this table
 * resumes at the same value. Returns true at the end of the table.
 */
static bool finish_table(decoding *self, step *current) {
    const kin_image_table *table = &self->image->tables[current->node];
    for (step cursor = *current; cursor.next < table->items + table->pairs; *current = cursor) {
        kin_datum key, value = read_pair(table, &cursor, &key);
        if (!value.instance && value.kind != KIN_DATUM_TABLE) continue;
        size_t node = value.instance ? (size_t)self->image->table_count + value.instance - 1 : value.table;
        if (enter(self, node)) return false;
        if (!value.instance || self->marks[node] != FINISHED) continue;
        kin_lua_push_datum(self->L, value);
        pop_into_table(self->L, current->node, key);
    }
    return true;
}

static bool finish_instance(decoding *self, const step *current) {
    uint32_t instance = (uint32_t)(current->node - self->image->table_count) + 1;
    kin_datum data = data_of(self, instance);
    if (data.kind == KIN_DATUM_TABLE && enter(self, data.table)) return false;
    decode_instance(self, instance);
    return true;
}

static void traverse_from(decoding *self, size_t root) {
    for (enter(self, root); self->depth > 0;) {
        step *current = &self->path[self->depth - 1];
        bool is_table = current->node < self->image->table_count;
        if (!(is_table ? finish_table(self, current) : finish_instance(self, current))) continue;
        self->marks[current->node] = FINISHED;
        self->depth--;
    }
}

/* The search for placeholders. The `work` table has the tables seen as keys, and the pending ones as its array. */
typedef struct search {
    lua_State *L;
    int placeholders;
    int work;
    int pending;
} search;

/*
 * If the value on top of the stack is a placeholder, replaces it by its instance and returns true. Otherwise returns
 * false, after queueing the value for the search if it is a table that has not been seen.
 */
static bool resolve(search *self) {
    lua_State *L = self->L;
    if (!lua_istable(L, -1)) return false;
    lua_pushvalue(L, -1);
    if (lua_rawget(L, self->placeholders) != LUA_TNIL) {
        (void)lua_rawget(L, KIN_TRANSFER_INSTANCES);
        lua_remove(L, -2);
        return true;
    }
    lua_pushvalue(L, -2);
    bool is_new = lua_rawget(L, self->work) == LUA_TNIL;
    lua_pop(L, 2);
    if (!is_new) return false;
    lua_pushvalue(L, -1);
    lua_pushboolean(L, true);
    lua_rawset(L, self->work);
    lua_pushvalue(L, -1);
    lua_rawseti(L, self->work, ++self->pending);
    return false;
}

static void search_items(search *self, int list, uint32_t count) {
    for (uint32_t i = 0; i < count; i++, lua_pop(self->L, 1)) {
        (void)lua_rawgeti(self->L, list, i + 1);
        resolve(self);
    }
}

/*
 * Pops a table, and replaces the placeholders among its keys and values by their instances. Keys may not be added
 * during `next`, so a pair whose key is a placeholder is removed, and added with its new key after the loop.
 */
static void replace_in_table(search *self) {
    lua_State *L = self->L;
    int table = lua_gettop(L), moved = table + 1, key = table + 2, moved_count = 0;
    lua_pushnil(L);
    for (lua_pushnil(L); lua_next(L, table); lua_settop(L, key)) {
        if (resolve(self)) {
            lua_pushvalue(L, key);
            lua_pushvalue(L, key + 1);
            lua_rawset(L, table);
        }
        lua_pushvalue(L, key);
        if (!resolve(self)) continue;
        if (moved_count == 0) {
            lua_newtable(L);
            lua_replace(L, moved);
        }
        lua_rawseti(L, moved, ++moved_count);
        lua_rawseti(L, moved, ++moved_count);
        lua_pushvalue(L, key);
        lua_pushnil(L);
        lua_rawset(L, table);
    }
    for (int i = 1; i < moved_count; i += 2) {
        (void)lua_rawgeti(L, moved, i);
        (void)lua_rawgeti(L, moved, i + 1);
        lua_rawset(L, table);
    }
    lua_settop(L, table - 1);
}

/* Searches every table that the decoded values reach, because `decode` may have copied a placeholder to any of them. */
static void replace_placeholders(const decoding *self) {
    lua_newtable(self->L);
    search found = {self->L, self->placeholders, lua_gettop(self->L), 0};
    search_items(&found, KIN_TRANSFER_TABLES, self->image->table_count);
    search_items(&found, KIN_TRANSFER_INSTANCES, self->image->instance_count);
    while (found.pending > 0) {
        (void)lua_rawgeti(self->L, found.work, found.pending--);
        replace_in_table(&found);
    }
}

void kin_lua_decode_instances(lua_State *L, kin_lua_transfer *transfer) {
    const kin_image *image = transfer->image;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_newtable(L);
    decoding self = {.L = L, .transfer = transfer, .image = image, .placeholders = lua_gettop(L)};
    if (!image->tables_hold_instances) {
        for (uint32_t i = 0; i < image->instance_count; i++)
            decode_instance(&self, i + 1);
        return;
    }
    size_t nodes = (size_t)image->table_count + image->instance_count;
    if (nodes > SIZE_MAX / (sizeof(step) + 1)) kin_lua_error(L, "out of memory");
    self.path = lua_newuserdatauv(L, nodes * (sizeof(step) + 1), 0);
    self.marks = memset(self.path + nodes, UNSEEN, nodes);
    insert_placeholders(&self);
    for (size_t node = image->table_count; node < nodes; node++)
        traverse_from(&self, node);
    for (size_t node = 0; node < image->table_count; node++)
        traverse_from(&self, node);
    if (self.has_cycle) replace_placeholders(&self);
}
