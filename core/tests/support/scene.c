/* A small world with every kind of type and link rule. */
#include "support/scene.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kin/clock.h"
#include "kin/events.h"
#include "kin/grid.h"
#include "kin/phase.h"
#include "kin/random.h"
#include "kin/resources.h"
#include "kin/system.h"

static void require(const kin_scene *scene, kin_status status, int line) {
    if (status == KIN_OK) return;
    fprintf(stderr, "%s:%d: %s\n", __FILE__, line, kin_world_error(scene->world, status));
    abort();
}

#define MUST(status) require(scene, status, __LINE__)
#define HOLDS(condition) MUST((condition) ? KIN_OK : KIN_ERR_INVALID)

static bool copy_object(void *scene, kin_object source, bool deep, kin_object *copy) {
    (void)deep;
    ((kin_scene *)scene)->objects++;
    *copy = source;
    return true;
}

static void release_object(void *scene, kin_object object) {
    (void)object;
    ((kin_scene *)scene)->objects--;
}

static kin_status begin_save(void *scene) {
    ((kin_scene *)scene)->tables = ((kin_scene *)scene)->instances = 0;
    return KIN_OK;
}

static kin_status encode(void *context, kin_saver *saver, const kin_object_site *site, kin_object object,
                         kin_datum *datum) {
    (void)site;
    kin_scene *scene = context;
    *datum = (kin_datum){.kind = KIN_DATUM_INTEGER, .integer = (int64_t)object};
    /* The even objects are instances, and the tables of the odd ones refer to the latest of those. */
    if (object % 2 == 0) {
        datum->instance = ++scene->instances;
        return KIN_OK;
    }
    kin_datum reference = {.kind = KIN_DATUM_REFERENCE, .instance = scene->instances};
    kin_datum self = {.kind = KIN_DATUM_TABLE, .table = scene->tables++};
    kin_save_table(saver, 1, 2);
    if (object % 4 == 1) kin_save_table_class(saver, kin_save_class(saver, "Odd"));
    kin_save_table_datum(saver, datum);
    kin_save_table_datum(saver, &(kin_datum){.kind = KIN_DATUM_FLOAT, .number = 0.5});
    kin_save_table_datum(saver, scene->instances ? &reference : &(kin_datum){.kind = KIN_DATUM_TRUE});
    kin_save_table_datum(saver, &(kin_datum){.kind = KIN_DATUM_STRING, .text = {"self", 4}});
    kin_save_table_datum(saver, &self);
    *datum = self;
    return KIN_OK;
}

/* The snapshot that is being loaded. */
static const kin_image *loading;

static kin_status begin_load(void *context, const kin_image *image, const kin_instance_source *sources) {
    (void)context, (void)sources;
    loading = image;
    return KIN_OK;
}

static kin_status decode(void *context, const kin_object_site *site, const kin_datum *datum, kin_object *object) {
    (void)context, (void)site;
    kin_datum value = *datum;
    if (value.kind == KIN_DATUM_TABLE && loading->tables[value.table].items) {
        const uint8_t *at = loading->tables[value.table].data;
        value = kin_datum_read(&at);
    }
    *object = value.kind == KIN_DATUM_INTEGER && value.integer ? (kin_object)value.integer : 2;
    return KIN_OK;
}

static kin_status on_load(void *scene, const kin_hook_call *call) {
    ((kin_scene *)scene)->loads++;
    return kin_has(call->world, call->entity, call->type) ? KIN_OK : KIN_ERR_INVALID;
}

static kin_status on_unload(void *scene, const kin_hook_call *call) {
    ((kin_scene *)scene)->unloads++;
    return kin_has(call->world, call->entity, call->type) ? KIN_OK : KIN_ERR_INVALID;
}

static kin_status keep_converted(void *context, const kin_migration *migration) {
    (void)context, (void)migration;
    return KIN_OK;
}

static kin_type declare(kin_scene *scene, unsigned flags, kin_type_desc desc) {
    kin_type type = 0;
    if (flags & KIN_SCENE_HOOKED)
        desc.hooks = (kin_hooks){.on_load = on_load, .on_unload = on_unload, .context = scene};
    MUST(kin_declare(scene->world, &desc, &type));
    return type;
}

static void declare_data(kin_scene *scene, unsigned flags) {
    bool revised = flags & KIN_SCENE_REVISED;
    static const char *const gaits[] = {"walk", "run", "walk"};
    const kin_field_desc position[] = {
        {.name = "x", .scalar = revised ? KIN_F64 : KIN_F32},
        {.name = "y", .scalar = KIN_F64},
        {.name = "big", .scalar = KIN_I64},
        {.name = "on", .scalar = KIN_BOOL},
        {.name = "at", .scalar = KIN_ENTITY},
        {.name = "m", .scalar = KIN_I16, .length = 3},
        {.name = "gait", .scalar = KIN_U8, .names = gaits + revised, .name_count = 2},
    };
    const kin_field_desc name[] = {{.name = "text", .scalar = KIN_STRING},
                                   {.name = "data", .scalar = KIN_ANY},
                                   {.name = "who", .scalar = KIN_ENTITY},
                                   {.name = "added", .scalar = KIN_U8}};
    scene->position = declare(scene, flags, (kin_type_desc){"Position", KIN_COMPONENT, position, 7, .guid = "p"});
    scene->name = declare(scene, flags,
                          (kin_type_desc){"Name", KIN_COMPONENT, name, revised ? 4 : 3, .version = revised,
                                          .migrate = keep_converted, .label = "text"});
    scene->tag = declare(scene, flags, (kin_type_desc){.name = "Tag", .kind = KIN_TAG});
    scene->thing = declare(scene, flags, (kin_type_desc){.name = "Thing", .kind = KIN_OBJECT});
    scene->path = declare(scene, flags, (kin_type_desc){"Path", KIN_BUFFER, name, 3, .version = 0});
}

static kin_type declare_link(kin_scene *scene, unsigned flags, const char *name, kin_kind kind, kin_link_rules rules) {
    bool revised = flags & KIN_SCENE_REVISED;
    const kin_field_desc fields[] = {{.name = "weight", .scalar = revised ? KIN_F64 : KIN_U8},
                                     {.name = "via", .scalar = KIN_ENTITY},
                                     {.name = "note", .scalar = KIN_STRING, .default_value = &(kin_text){"so", 2}},
                                     {.name = "data", .scalar = KIN_ANY, .default_value = &(kin_object){5}}};
    kin_type_desc desc = {.name = name, .kind = kind, .fields = fields, .rules = rules};
    /* Some types have only plain fields, and those of Likes move to its inverse in the revision. */
    if (strcmp(name, "Parent") == 0 || strcmp(name, "Spouse") == 0 || strcmp(name, "Sees") == 0) desc.field_count = 2;
    if (strcmp(name, revised ? "LikedBy" : "Likes") == 0 || strcmp(name, "Owns") == 0) desc.field_count = 4;
    return declare(scene, flags, desc);
}

static void declare_links(kin_scene *scene, unsigned flags) {
    bool revised = flags & KIN_SCENE_REVISED;
    scene->parent = declare_link(scene, flags, "Parent", KIN_LINK,
                                 (kin_link_rules){"Children", KIN_TARGET_DESTROY, .acyclic = true});
    scene->children = declare_link(scene, flags, "Children", KIN_LINKS, (kin_link_rules){.ordered = true});
    scene->spouse = declare_link(scene, flags, "Spouse", KIN_LINK, (kin_link_rules){.inverse = "Spouse"});
    scene->likes = declare_link(scene, flags, "Likes", KIN_LINKS, (kin_link_rules){.inverse = "LikedBy"});
    scene->liked_by = declare_link(scene, flags, "LikedBy", KIN_LINKS, (kin_link_rules){.inverse = NULL});
    scene->owns = declare_link(scene, flags, "Owns", KIN_LINKS,
                               (kin_link_rules){NULL, KIN_TARGET_UNLINK, .owns = true, .acyclic = revised});
    scene->sees = declare_link(scene, flags, "Sees", KIN_LINK, (kin_link_rules){.inverse = revised ? "SeenBy" : NULL});
    scene->knows = declare_link(scene, flags, "Knows", KIN_LINKS, (kin_link_rules){.inverse = NULL});
    if (revised) declare_link(scene, flags, "SeenBy", KIN_LINK, (kin_link_rules){.inverse = NULL});
}

static kin_status visit_run(void *context, const kin_system_call *call, const kin_run *run) {
    (void)context, (void)call, (void)run;
    return KIN_OK;
}

void kin_scene_open(kin_scene *scene, const kin_world_desc *desc, unsigned flags) {
    *scene = (kin_scene){.host = {.begin_save = begin_save,
                                  .encode = encode,
                                  .begin_load = begin_load,
                                  .decode = decode,
                                  .lends = true,
                                  .context = scene}};
    if (kin_world_new(desc, &scene->world) != KIN_OK) abort();
    kin_world_set_object_ops(scene->world, &(kin_object_ops){copy_object, release_object, scene});
    declare_data(scene, flags);
    declare_links(scene, flags);
    const kin_field_desc hit[] = {{.name = "by", .scalar = KIN_STRING}};
    kin_event event;
    MUST(kin_event_declare(scene->world, "Hit", hit, 1, &event));
    MUST(kin_system_declare(scene->world, &(kin_system_desc){.name = "tick", .every = 1}));
    const kin_type watched[] = {scene->position, scene->name, scene->tag, scene->thing, scene->path, scene->likes};
    kin_term terms[1 + sizeof watched / sizeof *watched] = {{.type = scene->name}};
    for (size_t i = 0; i < sizeof watched / sizeof *watched; i++)
        terms[1 + i] = (kin_term){.type = watched[i], .op = KIN_TERM_CHANGED};
    MUST(kin_system_declare(scene->world, &(kin_system_desc){.name = "watch",
                                                             .terms = terms,
                                                             .term_count = sizeof terms / sizeof *terms,
                                                             .each_run = visit_run}));
    MUST(kin_phase_declare(scene->world, &(kin_phase_desc){.name = "physics", .fixed = 0.1}));
    const kin_field x = kin_field_find(scene->world, scene->position, "x"),
                    y = kin_field_find(scene->world, scene->position, "y");
    kin_grid *grid;
    MUST(kin_grid_declare(scene->world, &(kin_grid_desc){.name = "grid", .x = x, .y = y, .cell = 4}, &grid));
}

static void relate(kin_scene *scene, int holder, kin_type type, int target) {
    MUST(kin_link_add(scene->world, scene->entities[holder], type, scene->entities[target], 0));
}

static void fill_entity(kin_scene *scene, int number) {
    kin_world *world = scene->world;
    kin_entity entity = scene->entities[number], other = scene->entities[(number + 3) % 12];
    struct {
        kin_text text;
        kin_object data;
        kin_entity who;
    } record = {{"name", 4}, (kin_object)number, other};
    double y = number * 1.5;
    MUST(kin_set_field(world, entity, kin_field_find(world, scene->position, "y"), &y, sizeof y));
    MUST(kin_set_field(world, entity, kin_field_find(world, scene->position, "at"), &other, sizeof other));
    if (number % 4 == 0) MUST(kin_add(world, entity, scene->tag));
    if (number >= 5) return;
    MUST(kin_set_field(world, entity, kin_field_find(world, scene->name, "text"), &record.text, sizeof record.text));
    MUST(kin_set(world, entity, &(kin_value){scene->thing, .data = &(kin_object){7 + number}, sizeof(kin_object)}, 1));
    for (int i = 0; i < number % 3; i++)
        MUST(kin_buffer_insert(world, entity, scene->path, 0, &record, sizeof record));
}

static void populate_extras(kin_scene *scene) {
    kin_world *world = scene->world;
    kin_event event = kin_event_find(world, "Hit");
    kin_receiver receiver;
    MUST(kin_receiver_open(world, event, "hits", &receiver));
    MUST(kin_send(world, event, &(kin_text){"arrow", 5}, sizeof(kin_text)));
    MUST(kin_resource_set(world, &(kin_resource){.name = "score", .object = 3, .save = true}));
    MUST(kin_resource_set(world, &(kin_resource){.name = "seed", .data = &(uint8_t){9}, .size = 1, .save = true}));
    MUST(kin_once(world, "populate"));
    kin_set_seed(world, 7);
    MUST(kin_random_float(world, &(double){0}));

    kin_commands *later;
    kin_entity spawned;
    const kin_value name = {scene->name, kin_field_find(world, scene->name, "text"), &(kin_text){"late", 4},
                            sizeof(kin_text)};
    MUST(kin_after(world, 0.5, &later));
    MUST(kin_commands_spawn(later, &name, 1, 0, &spawned));
    MUST(kin_commands_relate(later, spawned, scene->likes, scene->entities[0]));
    MUST(kin_commands_remove(later, scene->entities[0], scene->tag));
    MUST(kin_commands_send(later, event, &(kin_text){"stone", 5}, sizeof(kin_text)));
    MUST(kin_update(world, 0.25));
}

void kin_scene_populate(kin_scene *scene) {
    for (int i = 0; i < 12; i++)
        MUST(kin_spawn(scene->world, NULL, 0, (uint32_t)i % 3, &scene->entities[i]));
    for (int i = 0; i < 12; i++)
        fill_entity(scene, i);
    const int parents[][2] = {{1, 0}, {2, 1}, {4, 1}, {7, 3}, {6, 3}, {9, 0}};
    for (size_t i = 0; i < sizeof parents / sizeof *parents; i++)
        relate(scene, parents[i][0], scene->parent, parents[i][1]);
    relate(scene, 1, scene->spouse, 5);
    relate(scene, 4, scene->spouse, 10);
    for (int i = 0; i < 12; i += 2)
        relate(scene, 1, scene->likes, i);
    relate(scene, 8, scene->likes, 4);
    relate(scene, 11, scene->owns, 10);
    relate(scene, 4, scene->owns, 8);
    relate(scene, 4, scene->owns, 3);
    relate(scene, 1, scene->sees, 3);
    relate(scene, 0, scene->sees, 4);
    relate(scene, 4, scene->knows, 11);
    relate(scene, 4, scene->knows, 1);
    populate_extras(scene);
}

void kin_scene_stream_out(kin_scene *scene, kin_snapshot *cluster) {
    kin_save_desc desc = {.scope = KIN_SCOPE_CLUSTER, .number = 1};
    MUST(kin_unload_with(scene->world, &desc, &scene->host, cluster));
    MUST(kin_destroy(scene->world, scene->entities[3]));
    MUST(kin_destroy(scene->world, scene->entities[11]));
    relate(scene, 5, scene->spouse, 8);
    relate(scene, 0, scene->parent, 2);
}

void kin_scene_save(kin_scene *scene, kin_snapshot *snapshot) {
    MUST(kin_save_with(scene->world, &(kin_save_desc){.scope = KIN_SCOPE_WORLD}, &scene->host, snapshot));
}

bool kin_scene_equals(kin_scene *scene, const kin_snapshot *snapshot) {
    kin_snapshot now = {0};
    kin_scene_save(scene, &now);
    bool equal = now.size == snapshot->size && memcmp(now.bytes, snapshot->bytes, now.size) == 0;
    kin_snapshot_free(scene->world, &now);
    return equal;
}

void kin_scene_close(kin_scene *scene) {
    kin_world_free(scene->world);
    if (scene->objects != 0) abort();
}

void kin_scene_seeds(void (*take)(void *context, const uint8_t *bytes, size_t size), void *context) {
    kin_scene scene;
    kin_snapshot snapshot = {0};
    kin_scene_open(&scene, NULL, 0);
    kin_scene_populate(&scene);
    kin_scene_save(&scene, &snapshot);
    take(context, snapshot.bytes, snapshot.size);
    kin_scene_stream_out(&scene, &snapshot);
    take(context, snapshot.bytes, snapshot.size);
    kin_scene_save(&scene, &snapshot);
    take(context, snapshot.bytes, snapshot.size);
    kin_snapshot_free(scene.world, &snapshot);
    kin_scene_close(&scene);
}

/* A world that was loaded must save to bytes that load again unchanged, and must stay valid when it is used. */
static void exercise(kin_scene *scene, kin_snapshot *snapshot) {
    kin_world *world = scene->world;
    MUST(kin_world_validate(world));
    kin_scene_save(scene, snapshot);
    kin_status status = kin_load_with(world, snapshot->bytes, snapshot->size, &(kin_load_desc){0}, &scene->host);
    if (status != KIN_ERR_NOMEM) MUST(status);
    HOLDS(kin_scene_equals(scene, snapshot));
    for (uint32_t cluster = 0; cluster < 3; cluster++)
        kin_spawn_many(world, 3, NULL, 0, cluster, NULL);
    (void)kin_update(world, 0.5); /* A damaged delayed command may fail. */
    MUST(kin_world_validate(world));
    MUST(kin_world_close(world));
}

/* Most inputs end here, and need no scene. */
static kin_status try_opening(const uint8_t *bytes, size_t size) {
    kin_world *world;
    kin_image image;
    if (kin_world_new(NULL, &world) != KIN_OK) abort();
    kin_status status = kin_image_open(world, bytes, size, &image);
    kin_image_close(world, &image);
    kin_world_free(world);
    return status;
}

static kin_status try_loading(const uint8_t *bytes, size_t size, uint8_t options) {
    kin_scene storage, *scene = &storage;
    kin_snapshot before = {0};
    kin_scene_open(scene, &(kin_world_desc){.memory_limit = 4 << 20, .threads = 1}, options & 3);
    kin_scene_populate(scene);
    kin_scene_stream_out(scene, &before);
    kin_scene_save(scene, &before);

    const kin_type keep[] = {scene->name, scene->path, scene->tag};
    kin_load_desc desc = {.as_new = options & 4,
                          .skip_unknown = options & 8,
                          .enabled = options & 16,
                          .keep = keep,
                          .keep_count = options & 32 ? sizeof keep / sizeof *keep : 0};
    kin_status status = kin_load_with(scene->world, bytes, size, &desc, &scene->host);
    HOLDS(status != KIN_ERR_HOOK);
    if (status == KIN_OK) {
        exercise(scene, &before);
    } else {
        MUST(kin_world_validate(scene->world));
        HOLDS(kin_scene_equals(scene, &before));
    }
    kin_snapshot_free(scene->world, &before);
    kin_scene_close(scene);
    return status;
}

kin_status kin_scene_try(const uint8_t *bytes, size_t size) {
    uint8_t *mended = malloc(size + 1), options = 0;
    if (!mended) abort();
    if (size) memcpy(mended, bytes, size);
    if (size >= KIN_SNAPSHOT_HEADER_SIZE) {
        options = mended[KIN_SCENE_OPTIONS_AT];
        mended[KIN_SCENE_OPTIONS_AT] = 0;
        kin_snapshot_finish_header(mended, size);
    }
    kin_status status = try_opening(mended, size);
    if (status == KIN_OK) status = try_loading(mended, size, options);
    free(mended);
    return status;
}
