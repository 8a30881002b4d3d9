/* The public calls: files, and a host made of a kin_object_codec. */
#include <inttypes.h>

#include "kin/unstable/platform.h"
#include "snapshot/format.h"

typedef struct codec_host {
    kin_world *world;
    const kin_object_codec *codec;
} codec_host;

static kin_status refuse(kin_world *world, kin_status status, const kin_object_site *site, const char *problem) {
    if (!site->type) return kin_fail(world, status, "%s '%s' %s", site->topic, site->name, problem);
    return kin_fail(world, status, "%s.%s of entity %" PRIu64 " %s", kin_type_describe(world, site->type)->name,
                    site->field, site->entity, problem);
}

static kin_status encode(void *context, kin_saver *saver, const kin_object_site *site, kin_object object,
                         kin_datum *datum) {
    (void)saver;
    const codec_host *host = context;
    if (host->codec->encode) {
        *datum = (kin_datum){.kind = KIN_DATUM_STRING, .text = {NULL, 0}};
        kin_status status = host->codec->encode(host->codec->context, site, object, &datum->text);
        return status == KIN_OK ? KIN_OK : refuse(host->world, status, site, "could not be encoded");
    }
    if (host->world->objects.copy) return refuse(host->world, KIN_ERR_ARGUMENT, site, "needs a codec to be saved");
    *datum = (kin_datum){.kind = KIN_DATUM_INTEGER, .integer = (int64_t)object};
    return KIN_OK;
}

static kin_status decode(void *context, const kin_object_site *site, const kin_datum *datum, kin_object *object) {
    const codec_host *host = context;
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

typedef kin_status (*save_function)(kin_world *, const kin_save_desc *, const kin_snapshot_host *, kin_snapshot *);

static kin_status save_by(save_function save, kin_world *world, const kin_save_desc *desc, kin_snapshot *snapshot) {
    static const kin_save_desc whole_world = {.scope = KIN_SCOPE_WORLD};
    if (!snapshot) return KIN_ERR_ARGUMENT;
    if (!desc) desc = &whole_world;
    codec_host context = {world, &desc->codec};
    return save(world, desc, &(kin_snapshot_host){.encode = encode, .context = &context}, snapshot);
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
    codec_host context = {world, &desc->codec};
    return kin_load_with(world, bytes, size, desc, &(kin_snapshot_host){.decode = decode, .context = &context});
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
