/* Counts the memory that lies outside Lua's heap, and steps the collector in proportion to its growth. */
#include "collector/collector.h"

#include <limits.h>

#include "lua/objects.h"
#include "lua/parts.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    KILOBYTE = 1024,
    MIN_STEP_BYTES = 16 * KILOBYTE,
    CALLS_BETWEEN_REPORTS = 64,
    WORLDS_MEASURED_PER_OPEN = 3
};

typedef struct account account;

/* Totals of the memory outside Lua's heap that has been reported in one lua_State. They are stored in its registry. */
typedef struct ledger {
    size_t held;     /* bytes reported and not yet freed */
    size_t pending;  /* bytes reported, for which the collector has not yet been stepped */
    size_t baseline; /* Lua 5.4: `held` at the last major collection that kin asked for */
    size_t progress; /* LuaJIT: the bytes reported since the last cycle ended */
    account *next;   /* the next world to measure, in the ring of open worlds */
} ledger;

/* The memory that one world has reported. */
struct account {
    ledger *ledger; /* NULL unless the world is open */
    account *previous;
    account *next;
    kin_lua_world *world;
    size_t reported;
    size_t after_collection; /* the world's size after the last collection in kin_collector_before_userdata */
    uint32_t calls;
};

static const char ledger_key = 0;

static ledger *find_ledger(lua_State *L) {
    (void)lua_rawgetp(L, LUA_REGISTRYINDEX, &ledger_key);
    ledger *found = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return found;
}

static void open_module(lua_State *L, int native) {
    (void)native;
    *(ledger *)lua_newuserdatauv(L, sizeof(ledger), 0) = (ledger){0};
    if (!find_ledger(L)) lua_rawsetp(L, LUA_REGISTRYINDEX, &ledger_key);
}

static size_t heap_bytes(lua_State *L) {
    return (size_t)lua_gc(L, LUA_GCCOUNT, 0) * KILOBYTE;
}

/* Steps the collector as if `bytes` had been allocated, and returns whether that ended a cycle. */
static bool step(lua_State *L, size_t bytes) {
#if KIN_LUA55
    /*
     * A step of Lua 5.5 does a fixed amount of work, however many bytes it is told of, so they are told in pieces of
     * that size. Allocating a few times the heap's size is enough for a whole cycle.
     */
    const int step_size = lua_gc(L, LUA_GCPARAM, LUA_GCPSTEPSIZE, -1);
    const size_t piece = step_size > KILOBYTE ? (size_t)step_size : KILOBYTE, most = 4 * heap_bytes(L);
    for (bytes = bytes < most ? bytes : most; bytes > piece; bytes -= piece)
        if (lua_gc(L, LUA_GCSTEP, piece) == 1) return true;
    return lua_gc(L, LUA_GCSTEP, bytes) == 1;
#else
    size_t kilobytes = bytes / KILOBYTE;
    return lua_gc(L, LUA_GCSTEP, kilobytes < INT_MAX / KILOBYTE ? (int)kilobytes : INT_MAX / KILOBYTE) == 1;
#endif
}

#if KIN_LUAJIT
/*
 * Steps the collector for `bytes` of newly reported memory. On LuaJIT any step starts a cycle, so to leave a pause
 * between cycles, no step is made until the reported bytes exceed the size of Lua's heap. The next pause begins when a
 * step ends the cycle. The program's own allocations may end the cycle unnoticed, so the next pause also begins once
 * the reported bytes exceed twice the size of the heap.
 */
static void advance_collector(lua_State *L, ledger *self, size_t bytes) {
    size_t heap = heap_bytes(L);
    self->progress += bytes;
    if (self->progress > heap && (step(L, bytes) || self->progress > 2 * heap)) self->progress = 0;
}
#else
/*
 * Steps the collector for `bytes` of newly reported memory. Lua's generational collector visits old objects only once
 * its own heap has doubled, so an old, unreachable world could keep its memory indefinitely. When the reported memory
 * has more than doubled, this function therefore leaves generational mode and enters it again, which visits all
 * objects. Switching with LUA_GCINC is the only way to read the mode, and changes nothing in incremental mode.
 */
static void advance_collector(lua_State *L, ledger *self, size_t bytes) {
    step(L, bytes);
    if (self->held <= 2 * self->baseline + heap_bytes(L) || lua_gc(L, LUA_GCISRUNNING, 0) != 1) return;
    if (lua_gc(L, LUA_GCINC, 0, 0, 0) == LUA_GCGEN) lua_gc(L, LUA_GCGEN, 0, 0);
    self->baseline = self->held;
}
#endif

/* Steps the collector for the pending bytes. They stay pending while the collector is stopped or runs a finalizer. */
static void step_for_pending(lua_State *L, ledger *self) {
    if (self->pending < MIN_STEP_BYTES || lua_gc(L, LUA_GCISRUNNING, 0) != 1) return;
    size_t bytes = self->pending;
    self->pending = 0;
    advance_collector(L, self, bytes);
}

static void add(ledger *self, size_t bytes) {
    self->held += bytes;
    self->pending += bytes;
}

static void subtract(ledger *self, size_t bytes) {
    self->held -= bytes;
    if (self->pending > self->held) self->pending = self->held;
}

void kin_collector_add(lua_State *L, size_t bytes) {
    ledger *self = find_ledger(L);
    if (!self) return;
    add(self, bytes);
    step_for_pending(L, self);
}

void kin_collector_subtract(lua_State *L, size_t bytes) {
    ledger *self = find_ledger(L);
    if (self) subtract(self, bytes);
}

/* Returns the world's account, or NULL for a closed world or a guest. */
static account *account_of(const kin_lua_world *world) {
    account *found = KIN_LUA_STATE(world, collector);
    return found && found->ledger ? found : NULL;
}

static void note_growth(account *self) {
    size_t bytes = kin_world_bytes(self->world->core);
    if (bytes <= self->reported) return;
    add(self->ledger, bytes - self->reported);
    self->reported = bytes;
}

void kin_collector_report_world(lua_State *L, kin_lua_world *world) {
    account *self = account_of(world);
    if (!self) return;
    note_growth(self);
    step_for_pending(L, self->ledger);
}

void kin_collector_between_frames(lua_State *L, kin_lua_world *world) {
    kin_lua_stock_tables(L, world);
    kin_collector_report_world(L, world);
}

void kin_collector_report_sampled(lua_State *L, kin_lua_world *world) {
    account *self = account_of(world);
    if (self && ++self->calls % CALLS_BETWEEN_REPORTS == 0) kin_collector_report_world(L, world);
}

/*
 * The world's memory that unreachable userdata hold counts against memory_limit. So a full collection runs once the
 * world has used half of the room that was left under the limit after the previous such collection.
 */
void kin_collector_before_userdata(lua_State *L, kin_lua_world *world) {
    kin_collector_report_world(L, world);
    account *self = account_of(world);
    size_t limit = kin_lua_box_of(world)->memory_limit;
    if (!self || !limit) return;
    size_t bytes = kin_world_bytes(world->core);
    if (bytes < self->after_collection) self->after_collection = bytes;
    if (bytes <= self->after_collection / 2 + limit / 2 || lua_gc(L, LUA_GCISRUNNING, 0) != 1) return;
    lua_gc(L, LUA_GCCOLLECT, 0);
    if (world->core) self->after_collection = kin_world_bytes(world->core);
}

void kin_collector_after_finalizer(kin_lua_world *world, size_t before) {
    account *self = account_of(world);
    size_t bytes = self ? kin_world_bytes(world->core) : before;
    if (bytes >= before) return;
    size_t freed = before - bytes < self->reported ? before - bytes : self->reported;
    self->reported -= freed;
    subtract(self->ledger, freed);
}

/*
 * Adds the new world to the ring of open worlds. A program may fill a world and drop it without making any call that
 * reports its growth, so each new world first measures the growth of a few others in the ring.
 */
static void open_world(lua_State *L, kin_lua_world *world, int options) {
    (void)options;
    ledger *all = find_ledger(L);
    if (!all) return;
    for (int i = 0; all->next && i < WORLDS_MEASURED_PER_OPEN; i++) {
        note_growth(all->next);
        all->next = all->next->next;
    }
    account *self = KIN_LUA_STATE(world, collector);
    account *next = all->next ? all->next : self;
    *self = (account){.ledger = all, .previous = all->next ? next->previous : self, .next = next, .world = world};
    self->previous->next = self;
    next->previous = self;
    all->next = self;
    kin_collector_report_world(L, world);
}

static void free_world(kin_lua_world *world) {
    account *self = account_of(world);
    if (!self) return;
    ledger *all = self->ledger;
    subtract(all, self->reported);
    self->previous->next = self->next;
    self->next->previous = self->previous;
    if (all->next == self) all->next = self->next == self ? NULL : self->next;
    self->ledger = NULL;
}

const kin_lua_part kin_lua_part_collector = {
    .state_size = sizeof(account), .open_module = open_module, .open_world = open_world, .free_world = free_world};
