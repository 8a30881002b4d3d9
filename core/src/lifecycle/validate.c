/* Checks every invariant of a world in linear time. Each stage relies on those before it. */
#include "changes/seen.h"
#include "commands/delays.h"
#include "kin/entity.h"
#include "lifecycle/validate_groups.h"
#include "lifecycle/validate_pools.h"
#include "links/cycles.h"
#include "links/sides.h"
#include "links/sources.h"
#include "storage/blocks.h"
#include "types/enums.h"
#include "world/world_state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A check that finds a fault sets the error message and returns false. */
#define BROKEN(world, ...) (kin_fail(world, KIN_ERR_INVALID, __VA_ARGS__), false)

/*
 * Some checks apply only outside operations. Inside one, entities may be dying, and links may still point at entities
 * that have just died.
 */
static bool is_outside_operations(const kin_world *world) {
    return world->operation_depth == 0 && world->layout.hook_depth == 0;
}

static bool is_member(const kin_bitset *set, uint32_t number) {
    return (kin_bitset_word(set, number / 64) >> (number % 64)) & 1;
}

static size_t count_bits(const uint64_t *words, size_t word_count) {
    size_t count = 0;
    for (size_t i = 0; i < word_count; i++)
        count += kin_count_bits(words[i]);
    return count;
}

static size_t count_members(const kin_bitset *set) {
    return count_bits(set->words, set->word_count);
}

static kin_typedef *type_at(const kin_world *world, kin_type id) {
    return (kin_typedef *)world->layout.stores[id];
}

static bool check_slot(kin_world *world, const kin_chunk *chunk, uint32_t slot, uint32_t *entities) {
    uint32_t state = world->layout.states[slot], index = kin_slot_index(slot);
    uint32_t version = state >> KIN_STATE_SHIFT, flags = state & ((1U << KIN_STATE_SHIFT) - 1);
    bool is_free = flags & KIN_STATE_FREE, unloaded = flags & KIN_STATE_UNLOADED, alive = !is_free && !unloaded;
    bool retired = flags == KIN_STATE_FREE && version == KIN_LAST_VERSION + 1;
    if (version == 0 || (version > KIN_LAST_VERSION && !retired) || (is_free && flags != KIN_STATE_FREE))
        return BROKEN(world, "slot %u has the impossible state %#x", slot, state);
    if (kin_bit(chunk->alive, index) != alive)
        return BROKEN(world, "slot %u and its chunk disagree on whether it is alive", slot);
    if (kin_bit(chunk->taken, index) != (!is_free || retired))
        return BROKEN(world, "slot %u and its chunk disagree on whether it is taken", slot);
    if (is_free && !retired && index / 64 < chunk->first_free_word)
        return BROKEN(world, "slot %u is free, but lies below where its chunk looks for free slots", slot);
    if (!is_free && unloaded != chunk->unloaded)
        return BROKEN(world, "slot %u and its chunk disagree on whether it is loaded", slot);
    if (kin_bit(chunk->orphaned_while_unloaded, index) && !unloaded)
        return BROKEN(world, "slot %u is marked to die on its return, but is not unloaded", slot);
    if (flags == KIN_STATE_DYING && is_outside_operations(world))
        return BROKEN(world, "entity %" PRIu64 " is dying outside any operation",
                      kin_layout_entity(&world->layout, slot));
    if (chunk->births && chunk->births[index] > *world->layout.epoch)
        return BROKEN(world, "slot %u has a birth stamp in the future", slot);
    if (chunk->births && chunk->births[index] > chunk->latest_births[index / 64])
        return BROKEN(world, "slot %u has a birth stamp later than its word's latest", slot);
    *entities += !is_free;
    return true;
}

static bool is_vacant(const kin_chunk *chunk) {
    return !chunk->group && chunk->taken_count < KIN_CHUNK_SLOTS;
}

static bool is_spare(const kin_slots *slots, uint32_t number) {
    for (uint32_t i = 0; i < slots->spare_count; i++)
        if (slots->spares[i] == number) return true;
    return false;
}

static bool check_chunk(kin_world *world, uint32_t number) {
    const kin_chunk *chunk = world->slots.chunks.items[number];
    uint32_t entities = 0;
    for (uint32_t index = 0; index < KIN_CHUNK_SLOTS; index++)
        if (!check_slot(world, chunk, number * KIN_CHUNK_SLOTS + index, &entities)) return false;
    if (chunk->alive_count != count_bits(chunk->alive, KIN_CHUNK_WORDS))
        return BROKEN(world, "chunk %u miscounts its live entities", number);
    if (chunk->taken_count != count_bits(chunk->taken, KIN_CHUNK_WORDS))
        return BROKEN(world, "chunk %u miscounts its taken slots", number);
    if (entities && !chunk->group) return BROKEN(world, "chunk %u has entities but no group", number);
    if (!entities && (chunk->group || chunk->unloaded) && is_outside_operations(world))
        return BROKEN(world, "chunk %u has no entities but was not vacated", number);
    if (!chunk->group && chunk->types.count && !is_spare(&world->slots, number))
        return BROKEN(world, "chunk %u is vacant but keeps its blocks", number);
    if (is_member(&world->slots.vacant, number) != is_vacant(chunk))
        return BROKEN(world, "chunk %u and the set of vacant chunks disagree", number);
    if (entities != chunk->alive_count + chunk->unloaded_count)
        return BROKEN(world, "chunk %u miscounts its unloaded entities", number);
    return true;
}

static bool check_slots(kin_world *world) {
    const kin_slots *slots = &world->slots;
    if (world->layout.slot_count != slots->chunks.count * KIN_CHUNK_SLOTS ||
        world->layout.slot_count > slots->state_capacity)
        return BROKEN(world, "the number of slots does not match the chunks");
    for (uint32_t i = 0; i < slots->spare_count; i++)
        if (slots->spares[i] >= slots->chunks.count) return BROKEN(world, "a spare chunk does not exist");

    size_t alive = 0, vacant = 0;
    for (uint32_t number = 0; number < slots->chunks.count; number++) {
        if (!check_chunk(world, number)) return false;
        const kin_chunk *chunk = slots->chunks.items[number];
        alive += chunk->alive_count;
        vacant += is_vacant(chunk);
    }
    if (alive != slots->alive_count) return BROKEN(world, "the world miscounts its live entities");
    if (vacant != count_members(&slots->vacant)) return BROKEN(world, "a vacant chunk does not exist");
    return kin_groups_check(world);
}

static bool check_fields(kin_world *world, const kin_typedef *type) {
    const kin_schema *schema = type->schema;
    bool buffered = type->store.kind == KIN_BUFFER;
    for (uint32_t i = 0; i < schema->info.record.field_count; i++) {
        const kin_field_info *field = &schema->info.record.fields[i];
        bool issued = field->handle && field->handle <= world->layout.column_count;
        const kin_column *column = &world->layout.columns[issued ? field->handle : 0];
        if (column->live != (buffered ? KIN_COLUMN_BUFFERED : KIN_COLUMN_STORED) || column->store != &type->store ||
            column->type != type->id || column->index != i || column->scalar != field->scalar ||
            column->enumeration != field->enumeration || column->size != field->size ||
            (!buffered && column->column != schema->columns[i]))
            return BROKEN(world, "the handle of %s.%s does not lead to it", kin_name_of(type), field->name);
    }
    return true;
}

static bool check_declaration(kin_world *world, kin_type id) {
    const kin_typedef *type = type_at(world, id);
    if (type->id != id) return BROKEN(world, "type %u takes itself for type %u", id, type->id);
    if (type->withdrawn) return type->store.population == 0 || BROKEN(world, "type %u is withdrawn but in use", id);
    const kin_schema *schema = type->schema;
    if (type->store.kind != schema->info.kind) return BROKEN(world, "%s is stored as another kind", kin_name_of(type));
    if (kin_type_find(world, kin_name_of(type)) != id)
        return BROKEN(world, "%s is not found by its name", kin_name_of(type));
    uint32_t own = (schema->hooks.on_add ? KIN_HOOKED_ADD : 0) | (schema->hooks.on_delete ? KIN_HOOKED_DELETE : 0);
    if (schema->hooks.can_add) own |= KIN_HOOKED_CAN_ADD;
    if (schema->hooks.before_destroy && !(type->has_before_destroy && world->types.before_destroy_count))
        return BROKEN(world, "%s has a before_destroy hook that would be skipped", kin_name_of(type));
    if (!world->types.declaring && ((own & ~type->store.hooked) || (type->store.hooked & ~world->layout.hooked)))
        return BROKEN(world, "%s has hooks that would be skipped", kin_name_of(type));
    return kin_is_link(type) || check_fields(world, type);
}

static bool text_is_sound(const void *value) {
    kin_text text;
    memcpy(&text, value, sizeof text);
    return text.length ? text.bytes && text.bytes[text.length] == '\0' : !text.bytes;
}

static bool is_zeroed(const void *value, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)value)[i]) return false;
    return true;
}

#define NAMELESS_POSITION "holds a position that has no name in its enum"

/* These describe what is wrong with a slot's cells, or return NULL. */
static const char *record_fault(const kin_schema *schema, const kin_block *block, uint32_t slot, bool held) {
    for (uint32_t i = 0; i < schema->info.record.field_count; i++) {
        const kin_field_info *field = &schema->info.record.fields[i];
        const void *cell = kin_schema_cell(schema, block, i, slot);
        if (held && field->enumeration && !kin_enum_holds(field->enumeration, cell, 1)) return NAMELESS_POSITION;
        if (!kin_scalar_is_owned(field->scalar)) continue;
        if (!held && !is_zeroed(cell, field->size)) return "is absent but owns a value";
        if (field->scalar == KIN_STRING && !text_is_sound(cell)) return "holds malformed text";
    }
    return NULL;
}

static const char *buffer_fault(const kin_schema *schema, const kin_buffer *buffer, bool held) {
    if (!held) return buffer ? "is absent but owns a buffer" : NULL;
    if (!buffer) return "has lost its buffer";
    if (buffer->count > buffer->capacity) return "holds more records than it has room for";
    for (uint32_t i = 0; i < schema->info.record.field_count; i++) {
        const kin_field_info *field = &schema->info.record.fields[i];
        for (uint32_t at = 0; field->enumeration && at < buffer->count; at++)
            if (!kin_enum_holds(field->enumeration, (const char *)kin_buffer_record(schema, buffer, at) + field->offset,
                                1))
                return NAMELESS_POSITION;
        for (uint32_t at = 0; field->scalar == KIN_STRING && at < buffer->count; at++)
            if (!text_is_sound((const char *)kin_buffer_record(schema, buffer, at) + field->offset))
                return "holds malformed text";
    }
    return NULL;
}

static const char *list_fault(const kin_list *list, bool held) {
    if (!list) return held ? "has lost its list" : NULL;
    if (!kin_list_is_valid(list)) return "has a malformed list";
    return !held && list->count ? "is absent but has targets" : NULL;
}

static const char *cell_fault(const kin_schema *schema, const kin_block *block, uint32_t slot) {
    bool held = kin_bit(block->mask, kin_slot_index(slot));
    switch (schema->info.kind) {
    case KIN_BUFFER: return buffer_fault(schema, *kin_block_buffer(block, slot), held);
    case KIN_LINKS: return list_fault(*kin_block_list(block, slot), held);
    case KIN_LINK: return held && !*kin_block_target(block, slot) ? "has no target" : NULL;
    default: return record_fault(schema, block, slot, held);
    }
}

/* Returns false for a type whose cells are valid whatever their bytes. */
static bool can_have_faults(const kin_schema *schema) {
    for (uint32_t i = 0; i < schema->info.record.field_count; i++)
        if (schema->info.record.fields[i].enumeration) return true;
    return kin_kind_has(schema->info.kind, KIN_HAS_TARGETS | KIN_HAS_LIST) || schema->owns_values;
}

static bool check_block(kin_world *world, const kin_typedef *type, uint32_t number) {
    const kin_block *block = type->store.blocks[number];
    const char *name = kin_name_of(type);
    if (number >= world->slots.chunks.count || number / 64 >= type->occupied.word_count)
        return BROKEN(world, "%s has a block in chunk %u, which it does not know", name, number);
    const kin_chunk *chunk = world->slots.chunks.items[number];
    for (uint32_t word = 0; word < KIN_CHUNK_WORDS; word++) {
        uint64_t strays = block->mask[word] & ~chunk->alive[word];
        if (strays)
            return BROKEN(world, "slot %u has %s but is not alive",
                          number * KIN_CHUNK_SLOTS + word * 64 + kin_lowest_bit(strays), name);
    }
    for (uint32_t index = 0; chunk->hints && index < KIN_CHUNK_SLOTS; index++) {
        bool is_hinted = type->hinted && kin_bit(&chunk->hints->ranges[index], type->id >> chunk->hints->shift);
        if (kin_bit(block->mask, index) && !is_hinted)
            return BROKEN(world, "the hints of chunk %u lack %s", number, name);
    }
    if (block->count != count_bits(block->mask, KIN_CHUNK_WORDS))
        return BROKEN(world, "%s miscounts its holders in chunk %u", name, number);
    if (is_member(&type->occupied, number) != (block->count > 0))
        return BROKEN(world, "%s is wrong about whether it occupies chunk %u", name, number);
    if (!kin_kept_is_valid(block))
        return BROKEN(world, "%s keeps values aside for a slot of chunk %u that lacks it", name, number);

    if (!can_have_faults(type->schema)) return true;
    for (uint32_t slot = number * KIN_CHUNK_SLOTS; kin_slot_chunk(slot) == number; slot++) {
        const char *fault = cell_fault(type->schema, block, slot);
        if (fault) return BROKEN(world, "%s of slot %u %s", name, slot, fault);
    }
    return true;
}

static bool check_store(kin_world *world, const kin_typedef *type, size_t *blocks) {
    size_t population = 0, occupied = 0;
    for (uint32_t number = 0; number < type->store.block_count; number++) {
        const kin_block *block = type->store.blocks[number];
        if (!block) continue;
        if (!type->withdrawn && !check_block(world, type, number)) return false;
        population += block->count;
        occupied += block->count > 0;
        ++*blocks;
    }
    if (type->withdrawn) return true;
    if (population != type->store.population) return BROKEN(world, "%s miscounts its holders", kin_name_of(type));
    return occupied == count_members(&type->occupied) ||
           BROKEN(world, "%s claims a chunk in which it has no block", kin_name_of(type));
}

static bool check_types(kin_world *world) {
    size_t blocks = 0, listed = 0;
    for (kin_type id = 1; id <= world->layout.type_count; id++)
        if (!check_declaration(world, id) || !check_store(world, type_at(world, id), &blocks)) return false;
    for (uint32_t number = 0; number < world->slots.chunks.count; number++) {
        const kin_type_array *types = &world->slots.chunks.items[number]->types;
        for (size_t i = 0; i < types->count; i++)
            if (!kin_store_block(&types->items[i]->store, number) ||
                (i && types->items[i - 1]->id >= types->items[i]->id))
                return BROKEN(world, "chunk %u lists its types wrongly", number);
        listed += types->count;
    }
    return blocks == listed || BROKEN(world, "a chunk does not list all the types that have a block in it");
}

static bool has_target_rule(const kin_typedef *type) {
    return type->rules.on_target_destroyed == KIN_TARGET_UNLINK ||
           type->rules.on_target_destroyed == KIN_TARGET_DESTROY;
}

static bool keeps_sources(const kin_typedef *type) {
    return type->indexed && !type->rules.inverse;
}

static bool check_side(kin_world *world, const kin_typedef *type, kin_entity holder, kin_entity target) {
    const char *name = kin_name_of(type);
    const kin_typedef *inverse = type->rules.inverse;
    if (inverse && kin_layout_alive(&world->layout, target) && !kin_side_exists(inverse, target, holder))
        return BROKEN(world, "%s of entity %" PRIu64 " links to %" PRIu64 ", whose %s does not link back", name, holder,
                      target, kin_name_of(inverse));
    if (has_target_rule(type) && kin_status_of(world, target) == KIN_ERR_DEAD && is_outside_operations(world))
        return BROKEN(world, "%s of entity %" PRIu64 " links to %" PRIu64 ", which is dead", name, holder, target);
    if (keeps_sources(type) && kin_list_find(kin_sources_of(type, target), holder) == KIN_NONE)
        return BROKEN(world, "the reverse index of %s lacks the link from %" PRIu64 " to %" PRIu64, name, holder,
                      target);
    return true;
}

static bool check_sides(kin_world *world, const kin_typedef *type, size_t *sides) {
    for (uint32_t number = 0; number < type->store.block_count; number++) {
        const kin_block *block = type->store.blocks[number];
        for (uint32_t index = 0; block && block->count && index < KIN_CHUNK_SLOTS; index++) {
            if (!kin_bit(block->mask, index)) continue;
            kin_entity holder = kin_layout_entity(&world->layout, number * KIN_CHUNK_SLOTS + index);
            kin_targets targets = kin_targets_of(type, holder);
            for (uint32_t i = 0; i < targets.end; i++)
                if (targets.items[i] && !check_side(world, type, holder, targets.items[i])) return false;
            if (type->rules.max && targets.count > type->rules.max && !world->journal.overfull)
                return BROKEN(world, "%s of entity %" PRIu64 " holds more than its max", kin_name_of(type), holder);
            *sides += targets.count;
        }
    }
    return true;
}

static bool check_sources(kin_world *world, const kin_typedef *type, size_t *sources) {
    for (size_t i = 0; i < type->sources.capacity; i++) {
        const kin_map_entry *entry = &type->sources.entries[i];
        if (!entry->key) continue;
        const kin_list *list = entry->pointer;
        if ((list && !kin_list_is_valid(list)) || (!kin_list_count(list) && is_outside_operations(world)))
            return BROKEN(world, "the reverse index of %s has a malformed or empty list for %" PRIu64,
                          kin_name_of(type), entry->key);
        uint32_t slot = kin_slot(entry->key);
        if (kin_status_of(world, entry->key) != KIN_ERR_DEAD && !world->slots.has_future_targets &&
            !kin_bit(kin_chunk_of(world, slot)->targeted, kin_slot_index(slot)))
            return BROKEN(world, "entity %" PRIu64 " is not marked as a target of %s", entry->key, kin_name_of(type));
        *sources += kin_list_count(list);
    }
    return true;
}

static bool check_link_type(kin_world *world, const kin_typedef *type) {
    const kin_typedef *inverse = type->rules.inverse;
    if (inverse && (!kin_is_link(inverse) || inverse->withdrawn || inverse->rules.inverse != type))
        return BROKEN(world, "%s is not the inverse of its inverse", kin_name_of(type));
    size_t sides = 0, sources = 0;
    if (!check_sources(world, type, &sources) || !check_sides(world, type, &sides)) return false;
    return !keeps_sources(type) || sources == sides ||
           BROKEN(world, "the reverse index of %s holds a link that does not exist", kin_name_of(type));
}

static bool check_links(kin_world *world) {
    const kin_type_array *links = &world->types.links, *watchers = &world->types.watchers;
    size_t listed = 0, watching = 0;
    for (kin_type id = 1; id <= world->layout.type_count; id++) {
        const kin_typedef *type = type_at(world, id);
        if (!kin_is_link(type)) continue;
        if (listed == links->count || links->items[listed++] != type)
            return BROKEN(world, "type %u is missing from the link types", id);
        bool watches = watching < watchers->count && watchers->items[watching] == type;
        watching += watches;
        if (type->withdrawn) continue;
        if (!watches && has_target_rule(type) && !type->rules.inverse && !type->rules.waiting)
            return BROKEN(world, "%s has a target rule but does not watch its targets", kin_name_of(type));
        if (!check_link_type(world, type)) return false;
    }
    return (listed == links->count && watching == watchers->count) ||
           BROKEN(world, "a type is listed among the link types by mistake");
}

static kin_status check_cycles(kin_world *world) {
    for (size_t i = 0; i < world->types.links.count; i++) {
        const kin_typedef *type = world->types.links.items[i];
        kin_status status = !type->withdrawn && type->rules.acyclic ? kin_cycle_check_all(world, type) : KIN_OK;
        if (status == KIN_OK) continue;
        if (status != KIN_ERR_CYCLE) return status;
        char path[KIN_ERROR_SIZE];
        (void)snprintf(path, sizeof path, "%s", kin_world_error(world, status));
        return kin_fail(world, KIN_ERR_INVALID, "the acyclic %s has a cycle: %s", kin_name_of(type), path);
    }
    return KIN_OK;
}

static bool check_no_pending_work(kin_world *world) {
    bool finished =
        world->journal.notes.count == 0 && world->dying.queue.count == 0 && world->dying.undecided.count == 0;
    return finished || !is_outside_operations(world) || BROKEN(world, "an operation has left work undone");
}

kin_status kin_world_validate(kin_world *world) {
    if (world->layout.guard & KIN_GUARD_JOBS) kin_await(world, 0, KIN_WRITE);
    if (!check_slots(world) || !check_types(world) || !check_links(world) || !kin_link_pools_check(world) ||
        !check_no_pending_work(world))
        return KIN_ERR_INVALID;
    if (!kin_seen_all_valid(world)) return kin_fail(world, KIN_ERR_INVALID, "a query's baseline is inconsistent");
    if (!kin_text_indexes_are_valid(world))
        return kin_fail(world, KIN_ERR_INVALID, "the index of a string field has missed a write");
    if (!kin_delays_are_valid(world)) return kin_fail(world, KIN_ERR_INVALID, "the delayed commands are out of order");
    kin_status status = check_cycles(world);
    return status == KIN_OK ? kin_reach_validate(world) : status;
}
