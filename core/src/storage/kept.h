/*
 * Values that a redeclaration would lose are kept aside until a later declaration can hold them. They belong to their
 * block, so an unload or a load discards them with the block. Undoing a migration puts back the old block, and with it
 * the old block's kept values.
 */
#ifndef KIN_STORAGE_KEPT_H
#define KIN_STORAGE_KEPT_H

#include "world/type_state.h"

/* One block's values of one former field. */
typedef struct kin_kept_column {
    struct kin_kept_column *next; /* the next older column */
    kin_field_info field;         /* the kin_typedef owns the name */
    bool rounded;                 /* the field is still declared, with less precision; otherwise it was dropped */
    kin_scalar rounded_to;
    uint32_t count;
    uint64_t mask[KIN_CHUNK_WORDS];
    uint64_t cells[];
} kin_kept_column;

_Static_assert(sizeof(kin_block) + sizeof(void *) <= KIN_BLOCK_HEADER, "a block's header must have room for a pointer");

/* Returns the address of the pointer to the block's newest kept column, which is at the end of the block's header. */
static inline kin_kept_column **kin_block_kept(const kin_block *block) {
    return (kin_kept_column **)((char *)block + KIN_BLOCK_HEADER) - 1;
}

/* These free the kept values of a slot that loses the type, or of the whole block. */
void kin_kept_drop_slot(kin_world *world, kin_block *block, uint32_t slot);
void kin_kept_drop_all(kin_world *world, kin_block *block);

/* Returns whether values are kept only for slots that have the type, and are counted correctly. */
bool kin_kept_is_valid(const kin_block *block);

/* Returns the size of the block's kept columns, not counting their text. */
size_t kin_kept_bytes(const kin_block *block);

/*
 * Does what kin_record_convert does, where `from` is the record of `slot` in the block `old`. If a field returns to the
 * scalar that it had before it was rounded, numbers that have not been overwritten get their kept values back.
 */
const kin_field_info *kin_kept_convert(const kin_block *old, uint32_t slot, const kin_record_info *to_info, void *to,
                                       const kin_record_info *from_info, const void *from);

/*
 * Restores the values of dropped fields that the block `old` has kept for the slot. Each goes to the field of `record`
 * that has the same name, if it fits and that field still holds its default. `record` only borrows text and objects.
 */
void kin_kept_restore(const kin_block *old, uint32_t slot, const kin_record_info *info, void *record);

/*
 * Copies the values that must still be kept aside to `block`, which is the migration of `old` to the schema `to`. The
 * type still has its old schema. After a failure, freeing `block` releases all the copies.
 */
kin_status kin_kept_carry_over(kin_world *world, const kin_typedef *type, const kin_schema *to, const kin_block *old,
                               kin_block *block);

/* Warns of each field whose values `change` has kept aside. Call it before `change` is swapped in. */
void kin_kept_warn(kin_world *world, const kin_replaced *change);

#endif
