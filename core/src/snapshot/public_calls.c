/* The public save and load functions, which handle files and adapt a kin_object_codec to a kin_snapshot_host. */
#include <inttypes.h>

#include "kin/unstable/platform.h"
#include "snapshot/extras.h"
#include "snapshot/format.h"
#include "types/record_values.h"

typedef struct codec_host {
    kin_world *world;
    const kin_object_codec *codec;
    kin_map instances; /* saving: object -> instance number; loading: instance number -> object */
    KIN_ARRAY(struct known_instance) known;
    const kin_image *image;
} codec_host;

/* An object that has been encoded. Its instance number in the snapshot is its index in `known` + 1. */
typedef struct known_instance {
    kin_type type;     /* the type that encoded the object last */
    const char *field; /* the field of `type` that held the object */
    /*
     * Without kin_object_ops, equal kin_object values can get separate instance numbers. This is the number that the
     * same value had before this one, or 0.
     */
    uint32_t previous;
} known_instance;

static kin_status refuse(kin_world *world, kin_status status, const kin_object_site *site, const char *problem) {
    if (!site->type) return kin_fail(world, status, "%s '%s' %s", site->topic, site->name, problem);
    return kin_fail(world, status, "%s.%s of entity %" PRIu64 " %s", kin_type_describe(world, site->type)->name,
                    site->field, site->entity, problem);
}

static kin_status begin_save(void *context) {
    codec_host *host = context;
    kin_map_free(host->world, &host->instances);
    host->instances.scratch = true;
    host->known.count = 0;
    return KIN_OK;
}

/* Finds or adds the number of an object's instance. Returns 0 if there is no memory. */
static uint32_t number_instance(codec_host *host, const kin_object_site *site, kin_object object) {
    kin_map_entry *entry = kin_map_put(host->world, &host->instances, object);
    if (!entry) return 0;
    for (uint32_t number = (uint32_t)entry->value; number; number = host->known.items[number - 1].previous) {
        const known_instance *known = &host->known.items[number - 1];
        if (host->world->objects.copy || (site->type && known->type == site->type && known->field == site->field))
            return number;
        if (!site->type || known->type != site->type) break;
    }
    if (!KIN_SCRATCH_PUSH(host->world, host->known, ((known_instance){.previous = (uint32_t)entry->value}))) return 0;
    entry->value = host->known.count;
    return (uint32_t)entry->value;
}

/* An instance is encoded once for each type that holds it, so that a load can decode it whichever types it skips. */
static kin_status encode_instance(codec_host *host, const kin_object_site *site, kin_object object, kin_datum *datum) {
    uint32_t number = number_instance(host, site, object);
    if (!number) return KIN_ERR_NOMEM;
    known_instance *known = &host->known.items[number - 1];
    if (site->type && known->type == site->type) {
        *datum = (kin_datum){.kind = KIN_DATUM_REFERENCE, .instance = number};
        return KIN_OK;
    }
    known->type = site->type;
    known->field = site->field;
    *datum = (kin_datum){.kind = KIN_DATUM_STRING, .instance = number, .text = {NULL, 0}};
    kin_status status = host->codec->encode(host->codec->context, site, object, &datum->text);
    return status == KIN_OK ? KIN_OK : refuse(host->world, status, site, "could not be encoded");
}

static kin_status encode(void *context, kin_saver *saver, const kin_object_site *site, kin_object object,
                         kin_datum *datum) {
    (void)saver;
    codec_host *host = context;
    if (host->world->owns_object) {
        return refuse(host->world, KIN_ERR_ARGUMENT, site, "is a Lua value; save it with kin_host_save_file");
    }
    if (host->codec->encode) return encode_instance(host, site, object, datum);
    if (host->world->objects.copy) return refuse(host->world, KIN_ERR_ARGUMENT, site, "needs a codec to be saved");
    *datum = (kin_datum){.kind = KIN_DATUM_INTEGER, .integer = (int64_t)object};
    return KIN_OK;
}

static kin_status decode_datum(const codec_host *host, const kin_object_site *site, const kin_datum *datum,
                               kin_object *object) {
    if (host->world->owns_object) {
        return refuse(host->world, KIN_ERR_ARGUMENT, site, "must become a Lua value; load it with kin_host_load_file");
    }
    if (datum->kind == KIN_DATUM_STRING && host->codec->decode) {
        kin_status status = host->codec->decode(host->codec->context, site, datum->text, object);
        if (status == KIN_OK) return KIN_OK;
        return refuse(host->world, status == KIN_ERR_NOMEM ? status : KIN_ERR_MIGRATION, site, "could not be decoded");
    }
    if (datum->kind != KIN_DATUM_INTEGER || host->codec->decode || host->world->objects.copy) {
        return refuse(host->world, KIN_ERR_MIGRATION, site, "was saved in a form that this host cannot decode");
    }
    *object = (kin_object)datum->integer;
    return KIN_OK;
}

static kin_status begin_load(void *context, const kin_image *image, const kin_instance_source *sources) {
    (void)sources;
    ((codec_host *)context)->image = image;
    return KIN_OK;
}

/* A shared instance is decoded for the first place that holds it, and kept until the load ends. */
static kin_status decode(void *context, const kin_object_site *site, const kin_datum *datum, kin_object *object) {
    codec_host *host = context;
    const kin_image_instance *instance = datum->instance ? &host->image->instances[datum->instance - 1] : NULL;
    if (!instance || !instance->shared) return decode_datum(host, site, datum, object);
    kin_map_entry *entry = kin_map_put(host->world, &host->instances, datum->instance);
    if (!entry) return KIN_ERR_NOMEM;
    if (!entry->value) {
        kin_status status =
            decode_datum(host, site, datum->kind == KIN_DATUM_REFERENCE ? &instance->encoding : datum, object);
        if (status != KIN_OK) return status;
        entry->value = *object;
    }
    return kin_value_copy(host->world, kin_snapshot_object_record.fields, object, &entry->value, false);
}

typedef kin_status (*save_function)(kin_world *, const kin_save_desc *, const kin_snapshot_host *, kin_snapshot *);

static kin_status save_by(save_function save, kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot) {
    static const kin_save_desc whole_world = {.scope = KIN_SCOPE_WORLD};
    if (!snapshot) return KIN_ERR_ARGUMENT;
    if (!desc) desc = &whole_world;
    codec_host context = {.world = world, .codec = &desc->codec};
    kin_snapshot_host host = {.begin_save = begin_save, .encode = encode, .context = &context};
    kin_status status = save(world, desc, &host, snapshot);
    kin_map_free(world, &context.instances);
    KIN_SCRATCH_RELEASE(world, context.known);
    return status;
}

kin_status kin_save(kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot) {
    return save_by(kin_save_with, world, desc, snapshot);
}

kin_status kin_unload(kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot) {
    return save_by(kin_unload_with, world, desc, snapshot);
}

kin_status kin_save_file(kin_world *world, const kin_save_desc *desc, const char *path) {
    if (!path) return KIN_ERR_ARGUMENT;
    kin_snapshot snapshot = {0};
    kin_file_error error;
    kin_status status = kin_save(world, desc, &snapshot);
    if (status == KIN_OK && !kin_file_replace(path, snapshot.bytes, snapshot.size, &error)) {
        status = kin_fail(world, KIN_ERR_IO, "%s", error.message);
    }
    kin_snapshot_free(world, &snapshot);
    return status;
}

kin_status kin_load(kin_world *world, const void *bytes, size_t size, const kin_load_desc *desc) {
    static const kin_load_desc defaults = {.as_new = false};
    if (!bytes && size) return KIN_ERR_ARGUMENT;
    if (!desc) desc = &defaults;
    codec_host context = {.world = world, .codec = &desc->codec, .instances.scratch = true};
    kin_snapshot_host host = {.begin_load = begin_load, .decode = decode, .context = &context};
    kin_status status = kin_load_with(world, bytes, size, desc, &host);
    for (size_t i = 0; i < context.instances.capacity; i++) {
        if (context.instances.entries[i].key) kin_value_release(world, KIN_ANY, &context.instances.entries[i].value);
    }
    kin_map_free(world, &context.instances);
    return status;
}

kin_status kin_load_file(kin_world *world, const char *path, const kin_load_desc *desc) {
    if (!path) return KIN_ERR_ARGUMENT;
    kin_file_contents contents;
    kin_file_error error;
    if (!kin_file_read(path, &contents, &error)) return kin_fail(world, KIN_ERR_IO, "%s", error.message);
    kin_status status = kin_load(world, contents.bytes, contents.size, desc);
    kin_file_contents_free(&contents);
    return status;
}
