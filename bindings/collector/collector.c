/* The account of memory outside Lua's heap, and the collector's steps that pay for it. */
#include "collector/collector.h"

#include <limits.h>

#include "lua/objects.h"
#include "lua/parts.h"
#include "lua/world_box.h"
#include "lua/world_object.h"

enum {
    KILOBYTE = 1024,
    LEAST_PAYMENT = 16 * KILOBYTE,
    CALLS_BETWEEN_REPORTS = 64,
    WORLDS_FOR_EACH_NEW_ONE = 3
};

typedef struct account account;

/* One for each lua_State, in its registry. */
typedef struct ledger {
    size_t held;     /* the sum of what has been reported and not given back */
    size_t unpaid;   /* reported, and not yet passed on to the collector */
    size_t baseline; /* Lua 5.4: `held` when old objects were last looked at */
    size_t progress; /* LuaJIT: what has been passed on or waited for since a cycle ended */
    account *next;   /* in the ring of open worlds, the one to look at next */
} ledger;

/* One for each world. */
struct account {
    ledger *ledger; /* NULL unless the world is open */
    account *previous;
    account *next;
    kin_lua_world *world;
    size_t reported;
    size_t after_collection; /* its size after the last collection that its memory_limit asked for */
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

/* Returns whether the step ended a cycle. */
static bool step(lua_State *L, size_t bytes) {
    size_t kilobytes = bytes / KILOBYTE;
    return lua_gc(L, LUA_GCSTEP, kilobytes < INT_MAX / KILOBYTE ? (int)kilobytes : INT_MAX / KILOBYTE) == 1;
}

#if KIN_LUAJIT
/*
 * Any step starts a cycle here, so the pause between cycles is kept by hand. The program's own allocations may end the
 * cycle unseen, so steps also stop once they have paid for the whole heap.
 */
static void pass_on(lua_State *L, ledger *self, size_t bytes) {
    size_t heap = heap_bytes(L);
    self->progress += bytes;
    if (self->progress > heap && (step(L, bytes) || self->progress > 2 * heap)) self->progress = 0;
}
#else
/*
 * The generational collector looks at old objects only once its own heap has doubled. Entering that mode again makes it
 * look now. In incremental mode the first call changes nothing, and it is the only way to ask for the mode.
 */
static void pass_on(lua_State *L, ledger *self, size_t bytes) {
    step(L, bytes);
    if (self->held <= 2 * self->baseline + heap_bytes(L) || lua_gc(L, LUA_GCISRUNNING, 0) != 1) return;
    if (lua_gc(L, LUA_GCINC, 0, 0, 0) == LUA_GCGEN) lua_gc(L, LUA_GCGEN, 0, 0);
    self->baseline = self->held;
}
#endif

/* A collector that the program has stopped, or that is running a finalizer, is paid later. */
static void pay(lua_State *L, ledger *self) {
    if (self->unpaid < LEAST_PAYMENT || lua_gc(L, LUA_GCISRUNNING, 0) != 1) return;
    size_t bytes = self->unpaid;
    self->unpaid = 0;
    pass_on(L, self, bytes);
}

static void add(ledger *self, size_t bytes) {
    self->held += bytes;
    self->unpaid += bytes;
}

static void take_back(ledger *self, size_t bytes) {
    self->held -= bytes;
    if (self->unpaid > self->held) self->unpaid = self->held;
}

void kin_collector_add(lua_State *L, size_t bytes) {
    ledger *self = find_ledger(L);
    if (!self) return;
    add(self, bytes);
    pay(L, self);
}

void kin_collector_take_back(lua_State *L, size_t bytes) {
    ledger *self = find_ledger(L);
    if (self) take_back(self, bytes);
}

/* NULL for a closed world, and for a worker's view of one. */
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
    pay(L, self->ledger);
}

void kin_collector_between_frames(lua_State *L, kin_lua_world *world) {
    kin_lua_stock_tables(L, world);
    kin_collector_report_world(L, world);
}

void kin_collector_report_often(lua_State *L, kin_lua_world *world) {
    account *self = account_of(world);
    if (self && ++self->calls % CALLS_BETWEEN_REPORTS == 0) kin_collector_report_world(L, world);
}

/* Dropped holders count against memory_limit, so they are looked for whenever half the remaining room has gone. */
void kin_collector_before_holder(lua_State *L, kin_lua_world *world) {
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
    take_back(self->ledger, freed);
}

/* A world may be filled and dropped without a call that reports it, so each new one looks at a few of the others. */
static void open_world(lua_State *L, kin_lua_world *world, int options) {
    (void)options;
    ledger *all = find_ledger(L);
    if (!all) return;
    for (int i = 0; all->next && i < WORLDS_FOR_EACH_NEW_ONE; i++) {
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
    take_back(all, self->reported);
    self->previous->next = self->next;
    self->next->previous = self->previous;
    if (all->next == self) all->next = self->next == self ? NULL : self->next;
    self->ledger = NULL;
}

const kin_lua_part kin_lua_part_collector = {
    .state_size = sizeof(account), .open_module = open_module, .open_world = open_world, .free_world = free_world};
