/* An image is a snapshot whose structure has been checked, with an index into its bytes. It needs no declared types. */
#ifndef KIN_UNSTABLE_IMAGE_H
#define KIN_UNSTABLE_IMAGE_H

#include "kin/snapshot.h"
#include "kin/unstable/ids.h"

/* The greatest depth of a table, measured along the shortest path from the object that holds it. */
#define KIN_MAX_TABLE_DEPTH 1000

typedef enum kin_datum_kind {
    KIN_DATUM_NIL,
    KIN_DATUM_FALSE,
    KIN_DATUM_TRUE,
    KIN_DATUM_INTEGER,
    KIN_DATUM_FLOAT,
    KIN_DATUM_STRING,
    KIN_DATUM_TABLE,
    KIN_DATUM_REFERENCE /* refers to an instance that another datum encodes */
} kin_datum_kind;

/*
 * A datum is the saved form of an object. An instance is an object that a codec decodes only once, however many places
 * hold it.
 */
typedef struct kin_datum {
    kin_datum_kind kind;
    uint32_t instance; /* the instance that this encodes or refers to, counting from 1; 0 for none */
    union {
        int64_t integer;
        double number;
        kin_text text;
        uint32_t table; /* counting from 0 */
    };
} kin_datum;

/* Compares two keys of a table, by kind and then by value. */
int kin_datum_compare(const kin_datum *a, const kin_datum *b);

/* Reads the datum at `*at` in an image, and advances `*at` past it. */
kin_datum kin_datum_read(const uint8_t **at);

typedef struct kin_image_table {
    /* Datums: the values at the keys 1 to `items`, and then `pairs` pairs of a key and its value. */
    const uint8_t *data;
    uint32_t items;
    uint32_t pairs;
    uint32_t depth;
    const char *class_name; /* NULL for a table with no metatable */
} kin_image_table;

typedef struct kin_image_instance {
    kin_datum encoding; /* its first encoding in the file */
    bool shared;        /* more than one datum names it */
} kin_image_instance;

typedef struct kin_image_chunk {
    uint64_t alive[KIN_CHUNK_WORDS];
    uint64_t orphaned_while_unloaded[KIN_CHUNK_WORDS];
    uint64_t signature;
    const uint8_t *runs;
    uint32_t number;
    uint32_t cluster;
    uint32_t alive_count;
    uint32_t unloaded_count;
    kin_scope unloaded_by; /* as in kin_chunk */
} kin_image_chunk;

/* One type's data in one chunk. */
typedef struct kin_image_block {
    uint64_t mask[KIN_CHUNK_WORDS];
    const kin_image_chunk *chunk;
    const uint8_t *lengths; /* of each holder's list or buffer; NULL for the other kinds */
    const uint8_t *data;
    size_t rows; /* the total number of records or targets */
    uint32_t count;
} kin_image_block;

/* Up to KIN_CHUNK_SLOTS records of links. */
typedef struct kin_image_link_block {
    uint64_t mask[KIN_CHUNK_WORDS];
    const uint8_t *ends;
    const uint8_t *former_numbers; /* in a cluster or chunk: each record's number in the world, as a u32; else NULL */
    const uint8_t *data;
    uint32_t number;
    uint32_t count;
} kin_image_link_block;

/* The records of a link type that declares fields, which its inverse shares. All is zero for any other type. */
typedef struct kin_image_links {
    kin_record_info record;
    kin_image_link_block *blocks;
    uint32_t block_count;
    size_t count;
} kin_image_links;

/* Returns the holder (side 0) or the target (side 1) of a block's record, by its position among the block's records. */
kin_entity kin_image_link_end(const kin_image_link_block *block, uint32_t side, uint32_t row);

typedef struct kin_image_type {
    const char *name;
    const char *guid;    /* "" for none */
    const char *inverse; /* "" for none */
    kin_kind kind;
    uint32_t version;
    kin_record_info record; /* a link's row is one KIN_ENTITY */
    kin_image_block *blocks;
    uint32_t block_count;
    size_t population;
    size_t rows;
    size_t size; /* in bytes, in the file */
    kin_image_links links;
} kin_image_type;

/* A string field of a component that names its entity. */
typedef struct kin_image_label {
    const kin_image_type *type;
    const kin_field_info *field;
} kin_image_label;

/* State that is not on an entity: a named list of records. */
typedef struct kin_image_entry {
    const char *topic;
    kin_text name;
    kin_record_info record;
    const uint8_t *data;
    size_t rows;
} kin_image_entry;

/* Chunks are sorted by number, types by name, and entries by topic and name. */
typedef struct kin_image {
    size_t size;
    uint32_t format;
    kin_scope scope;
    uint32_t number;
    size_t entity_count;
    size_t unloaded_count;
    const uint8_t *set_runs;
    kin_image_chunk *chunks;
    kin_image_type *types;
    kin_image_entry *entries;
    kin_image_label *labels; /* the first that is not empty names an entity */
    kin_image_table *tables;
    kin_image_instance *instances; /* instance n is at n - 1 */
    kin_enum *enums;
    const char **class_names;
    const uint8_t *dead_ids;
    bool tables_hold_instances;
    uint32_t instance_count;
    uint32_t enum_count;
    uint32_t class_count;
    uint32_t dead_id_count;
    uint32_t set_run_count;
    uint32_t chunk_count;
    uint32_t type_count;
    uint32_t entry_count;
    uint32_t first_command; /* the entries from here on are the delayed commands, in their own order */
    uint32_t label_count;
    uint32_t table_count;
} kin_image;

/*
 * Checks a snapshot and indexes it in `image`, which borrows the bytes. The world supplies the memory and stores any
 * error message. Close the image even after a failure.
 */
kin_status kin_image_open(kin_world *world, const void *bytes, size_t size, kin_image *image);
void kin_image_close(kin_world *world, kin_image *image);

/* Returns the chunk with this number, or NULL if the image lacks it. */
const kin_image_chunk *kin_image_find_chunk(const kin_image *image, uint32_t number);

/* Fills `states` with the states of the chunk's slots, in the form of kin_layout.states. */
void kin_image_states(const kin_image_chunk *chunk, uint32_t states[KIN_CHUNK_SLOTS]);

static inline kin_entity kin_image_entity(const kin_image_chunk *chunk, const uint32_t *states, uint32_t index) {
    return (kin_entity)(states[index] >> KIN_STATE_SHIFT) << KIN_SLOT_BITS | chunk->number << KIN_CHUNK_BITS | index;
}

/*
 * Returns whether the id was dead when the image was saved. In format 1, an image of a cluster or chunk knows this only
 * for ids in its own chunks.
 */
bool kin_image_was_dead(const kin_image *image, kin_entity id);

/*
 * Returns how many records or targets the block stores for one entity. `holder` is the entity's position, counting from
 * 0, among the entities in the block's `mask`.
 */
uint32_t kin_image_row_count(const kin_image_block *block, uint32_t holder);

/* Reads the columns of a block or an entry record by record. */
typedef struct kin_image_rows {
    const kin_record_info *info;
    const uint8_t **columns;
} kin_image_rows;

/* Starts reading `count` records from `data`. `columns` must have room for one pointer for each field. */
kin_image_rows kin_image_rows_open(const kin_record_info *info, const uint8_t *data, size_t count,
                                   const uint8_t **columns);

/*
 * Reads the next record into `record`, whose text points into the image. Returns false if a value is invalid for the
 * type of its field.
 */
bool kin_image_rows_next(const kin_image_rows *rows, void *record);

/* Returns the datum in an `any` field of a record that kin_image_rows_next has read. */
kin_datum kin_image_rows_datum(const void *cell);

/* The largest size of a record in an image. */
#define KIN_MAX_ROW_SIZE (KIN_MAX_RECORD_SIZE + 8 * KIN_MAX_FIELDS)

#define KIN_SNAPSHOT_HEADER_SIZE 32

/* Writes the size and checksum into a snapshot's header. `size` is at least KIN_SNAPSHOT_HEADER_SIZE. */
void kin_snapshot_finish_header(uint8_t *bytes, size_t size);

#endif
