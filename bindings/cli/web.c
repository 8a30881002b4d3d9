/* Starts the inspector, and makes a world for it from a snapshot alone. */
#include "cli/web.h"

#include <stdlib.h>

#include "cli/subcommands.h"
#include "host/host_object.h"
#include "kin/inspector.h"
#include "kin/unstable/kinds.h"
#include "server/server_module.h"

#define POLL_SECONDS 0.1

bool kin_cli_parse_port(const char *text, uint16_t *port) {
    uint64_t number;
    if (!text || !kin_cli_parse_count(text, &number) || number < 1 || number > UINT16_MAX) return false;
    *port = (uint16_t)number;
    return true;
}

#ifdef KIN_HAS_SERVER
static void preload(lua_State *L, void *context) {
    (void)context;
    kin_server_preload(L);
}

bool kin_cli_preload_server(kin_host *host) {
    return kin_host_call(host, preload, NULL) == KIN_OK;
}

bool kin_cli_serve(kin_host *host, uint16_t port, bool read_only, FILE *out) {
    const char *token = getenv("KIN_INSPECT_TOKEN");
    const kin_inspector_desc desc = {.port = port, .token = token && *token ? token : NULL, .read_only = read_only};
    char url[KIN_INSPECTOR_URL_SIZE];
    if (kin_inspector_serve(host, &desc, url) != KIN_OK) return false;
    fprintf(out, "kin: the inspector is at %s\n", url);
    fflush(out);
    return true;
}

static bool answer_requests(kin_host *host) {
    return kin_inspector_poll(host, POLL_SECONDS) == KIN_OK;
}
#else
bool kin_cli_preload_server(kin_host *host) {
    (void)host;
    return true;
}

bool kin_cli_serve(kin_host *host, uint16_t port, bool read_only, FILE *out) {
    (void)host, (void)port, (void)read_only, (void)out;
    fputs("kin: this build has no inspector, which needs CivetWeb and Jansson (Debian's libcivetweb-dev and "
          "libjansson-dev)\n",
          stderr);
    return false;
}

static bool answer_requests(kin_host *host) {
    (void)host;
    return false;
}
#endif

/* ---- A world from a snapshot ---- */

static bool has_type(const kin_image *image, const char *name) {
    for (uint32_t i = 0; i < image->type_count; i++)
        if (strcmp(image->types[i].name, name) == 0) return true;
    return false;
}

/* Declares a saved type with no rule that could change its data. `label` may be NULL. */
static kin_status declare(kin_world *world, const kin_image *image, const kin_image_type *type, const char *label) {
    if (kin_type_find(world, type->name)) return KIN_OK;
    const kin_record_info *record = kin_kind_has(type->kind, KIN_HAS_FIELDS) ? &type->record : &type->links.record;
    kin_field_desc *fields = kin_cli_allocate(record->field_count, sizeof *fields);
    for (uint32_t i = 0; i < record->field_count; i++) {
        const kin_field_info *field = &record->fields[i];
        fields[i] = (kin_field_desc){.name = field->name, .scalar = field->scalar, .length = field->length};
        fields[i].names = field->enumeration ? field->enumeration->names : NULL;
        fields[i].name_count = field->enumeration ? field->enumeration->count : 0;
    }
    kin_type_desc desc = {.name = type->name,
                          .kind = type->kind,
                          .fields = fields,
                          .field_count = record->field_count,
                          .guid = *type->guid ? type->guid : NULL,
                          .version = type->version,
                          .label = label};
    if (kin_kind_has(type->kind, KIN_HAS_TARGETS)) {
        desc.rules.on_target_destroyed = KIN_TARGET_KEEP;
        desc.rules.inverse = *type->inverse && has_type(image, type->inverse) ? type->inverse : NULL;
    }
    kin_type declared;
    const kin_status status = kin_declare(world, &desc, &declared);
    free(fields);
    return status;
}

typedef struct loading {
    kin_host *host;
    const kin_cli_file *file;
} loading;

static void push_method(lua_State *L, const kin_host *host, const char *name) {
    kin_host_push_world(host, L);
    (void)lua_getfield(L, -1, name);
    lua_insert(L, -2);
}

static void load(lua_State *L, void *context) {
    const loading *work = context;
    const kin_image *image = &work->file->image;
    kin_world *world = kin_host_world(work->host);
    /* Components name an entity in the order of their declaration. */
    kin_status status = KIN_OK;
    for (uint32_t i = 0; i < image->label_count && status == KIN_OK; i++)
        status = declare(world, image, image->labels[i].type, image->labels[i].field->name);
    for (uint32_t i = 0; i < image->type_count && status == KIN_OK; i++)
        status = declare(world, image, &image->types[i], NULL);
    if (status != KIN_OK) luaL_error(L, "%s", kin_world_error(world, status));
    for (uint32_t i = 0; i < image->class_count; i++) {
        push_method(L, work->host, "class");
        lua_pushstring(L, image->class_names[i]);
        lua_newtable(L);
        lua_call(L, 3, 0);
    }
    push_method(L, work->host, "load");
    lua_pushlstring(L, work->file->contents.bytes, work->file->contents.size);
    lua_newtable(L);
    lua_pushboolean(L, true);
    lua_setfield(L, -2, "skip_unknown");
    lua_pushboolean(L, image->scope != KIN_SCOPE_WORLD);
    lua_setfield(L, -2, "as_new");
    lua_call(L, 3, 2);
    if (lua_isnil(L, -2)) lua_error(L);
    if (image->scope != KIN_SCOPE_WORLD)
        fputs("kin: this is part of a world, so it is shown under new ids, without its links to the rest\n", stderr);
}

static void print_error(void *context, const char *message) {
    (void)context;
    char line[1024];
    snprintf(line, sizeof line, "%s", message);
    kin_make_printable(line);
    fprintf(stderr, "kin: %s\n", line);
}

int kin_cli_serve_file(const kin_cli_file *file, uint16_t port) {
    kin_cli_catch_signals();
    loading work = {.file = file};
    bool ok = kin_host_new(&(kin_host_desc){.world_desc.threads = 1, .on_error = print_error}, &work.host) == KIN_OK &&
              kin_host_call(work.host, load, &work) == KIN_OK && kin_cli_serve(work.host, port, true, stdout);
    while (ok && !kin_cli_is_interrupted())
        ok = answer_requests(work.host);
    return kin_host_free(work.host) == KIN_OK && ok ? KIN_EXIT_OK : KIN_EXIT_FAILURE;
}
