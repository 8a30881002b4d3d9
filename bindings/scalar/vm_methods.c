/* Finds the methods and operators of virtual refs (lua/ref_methods.h), in the machine and in the recorder of paths. */
#include "lua/parse.h"
#include "lua/ref_methods.h"
#include "scalar/vm_recorder.h"

enum {
    MAX_INDEX_CHAIN = 4
};

/* Tests whether `key` is a string that names none of the ref's fields, so that it may name a method. */
static bool may_name_method(kin_vm *vm, const kin_vm_value *ref, const kin_vm_value *key) {
    const kin_type_info *info = vm->world->has_methods ? kin_type_describe(vm->world->core, kin_vm_detail(ref)) : NULL;
    if (!info || info->kind != KIN_COMPONENT || kin_vm_tag_of(key) != KIN_VM_STRING) return false;
    kin_vm_push(vm, key);
    size_t length;
    const char *name = lua_tolstring(vm->L, -1, &length);
    lua_pop(vm->L, 1);
    return !kin_lua_find_field(&info->record, name, length);
}

bool kin_vm_ref_method(kin_vm *vm, const kin_vm_value *ref, kin_vm_value *key, kin_vm_value *to) {
    if (!may_name_method(vm, ref, key)) return false;
    kin_vm_value holder, method = {0};
    kin_vm_take(vm, kin_lua_push_methods(vm->L, vm->world, kin_vm_detail(ref)) ? LUA_TTABLE : LUA_TNIL, &holder);
    for (int depth = 0; depth < MAX_INDEX_CHAIN && kin_vm_tag_of(&holder) == KIN_VM_TABLE; depth++) {
        kin_vm_raw_get(vm, &holder, key, &method);
        const kin_vm_value *parent = kin_vm_is_nil(&method) ? kin_vm_metafield(vm, &holder, KIN_VM_WORD_INDEX) : NULL;
        if (!parent) break;
        kin_vm_copy(&holder, parent);
    }
    if (kin_vm_tag_of(&method) != KIN_VM_FUNCTION) return false;
    kin_vm_copy(to, &method);
    return true;
}

/* Records reading the table of methods of the ref's type. Returns NULL if it has none. */
static kin_vm_symbol *record_methods(kin_vm_recorder *r, kin_vm_symbol *ref) {
    static const char methods_key = 0;
    kin_vm *vm = r->vm;
    const bool has_methods = kin_lua_push_methods(vm->L, vm->world, kin_vm_detail(ref->cell));
    lua_pop(vm->L, 1);
    if (!has_methods) return NULL;
    kin_vm_pin_bits(r, ref, UINT32_MAX);
    kin_vm_symbol *methods = kin_vm_find_read(r, ref, &methods_key);
    if (methods) return methods;
    /* The handle exists, so this does not allocate. */
    const kin_lua_handle *type = kin_lua_type_handle(vm->L, vm->world, kin_vm_detail(ref->cell));
    kin_vm_step *step = kin_vm_record_step(
        r, (kin_vm_step){.code = KIN_VM_STEP_METHODS, .cell = {.handle = type, .revision = type->store->revision}});
    if (!step) return NULL;
    methods = kin_vm_new_symbol(r, &step->memo.value);
    methods->known = KIN_VM_TAG_BITS;
    methods->exists = methods->has_known_truth = methods->has_address = true;
    return kin_vm_note_read(r, ref, &methods_key, -1, methods);
}

kin_vm_symbol *kin_vm_record_ref_method(kin_vm_recorder *r, kin_vm_symbol *ref, kin_vm_symbol *key) {
    if (!key->is_constant || !may_name_method(r->vm, ref->cell, key->cell)) return NULL;
    kin_vm_symbol *holder = record_methods(r, ref);
    for (int depth = 0; holder && depth < MAX_INDEX_CHAIN && kin_vm_present_tag(holder) == KIN_VM_TABLE; depth++) {
        kin_vm_symbol *method = kin_vm_record_raw_get(r, holder, key);
        const kin_vm_tag tag = method ? kin_vm_pin_type(r, method) : KIN_VM_OTHER;
        if (tag != KIN_VM_NIL) return tag == KIN_VM_FUNCTION && !r->resume ? method : NULL;
        holder = kin_vm_record_metafield(r, kin_vm_record_metatable(r, holder), KIN_VM_WORD_INDEX);
    }
    return NULL;
}
