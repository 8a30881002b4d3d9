/* Works out how the source refers to an operand, by the rules that each runtime follows for its error messages. */
#include "scalar/vm_ops.h"

#include <string.h>

static kin_text local_name(const kin_bytecode *code, int32_t pc, int32_t index) {
    for (const kin_code_variable *at = code->variables; at < code->variables + code->variable_count && at->start <= pc;
         at++)
        if (pc < at->end && index-- == 0) return at->name;
    return (kin_text){0};
}

static bool sets_register(const kin_code_instruction *instruction, int32_t index) {
    const int32_t a = instruction->a.index;
    if (instruction->a.kind != KIN_OPERAND_REGISTER) return false;
    switch (instruction->opcode) {
    case KIN_CODE_SET:
    case KIN_CODE_SET_LIST:
    case KIN_CODE_CLOSE: return false;
    case KIN_CODE_CLEAR: return index >= a && index < a + instruction->count;
    case KIN_CODE_CALL:
    case KIN_CODE_ITERATE: return index >= a;
    default: return index == a;
    }
}

/*
 * Returns the last instruction before `pc` that sets the register, or NULL. On Lua 5.4 it also returns NULL if a jump
 * may skip that instruction, as Lua's own error messages then give no name.
 */
static const kin_code_instruction *find_setter(const kin_bytecode *code, int32_t pc, int32_t index) {
    int32_t setter = pc - 1;
    while (setter >= 0 && !sets_register(&code->instructions[setter], index))
        setter--;
    for (int32_t i = 0; !KIN_LUAJIT && i < setter; i++) {
        const kin_code_instruction *jump = &code->instructions[i];
        if (jump->opcode == KIN_CODE_JUMP && jump->next > setter && jump->next <= pc) return NULL;
    }
    return setter >= 0 ? &code->instructions[setter] : NULL;
}

static bool is_environment(const kin_bytecode *code, int32_t pc, kin_code_operand table) {
    if (KIN_LUAJIT) return table.kind == KIN_OPERAND_GLOBALS;
    const kin_text name =
        table.kind == KIN_OPERAND_UPVALUE ? code->upvalue_names[table.index] : local_name(code, pc, table.index);
    return name.length == 4 && memcmp(name.bytes, "_ENV", 4) == 0;
}

/* LuaJIT calls a method by copying the object to the first argument, and then indexing it. */
static bool is_method(const kin_bytecode *code, const kin_code_instruction *get) {
    if (!KIN_LUAJIT || get == code->instructions) return get->opcode == KIN_CODE_METHOD;
    const kin_code_instruction *copy = get - 1;
    return copy->opcode == KIN_CODE_MOVE && copy->b.kind == KIN_OPERAND_REGISTER && copy->b.index == get->b.index &&
           copy->a.index > get->a.index;
}

static kin_vm_name name_indexing(const kin_bytecode *code, const kin_code_instruction *get) {
    if (get->c.kind != KIN_OPERAND_CONSTANT)
        return (kin_vm_name){.kind = get->c.kind == KIN_OPERAND_INTEGER ? KIN_VM_NAMED_ITEM : KIN_VM_NAMED_BY_KEY};
    const kin_text key = code->constants[get->c.index].text;
    if (is_environment(code, (int32_t)(get - code->instructions), get->b))
        return (kin_vm_name){KIN_VM_NAMED_GLOBAL, key};
    return (kin_vm_name){is_method(code, get) ? KIN_VM_NAMED_METHOD : KIN_VM_NAMED_FIELD, key};
}

kin_vm_name kin_vm_name_operand(const kin_bytecode *code, int32_t pc, kin_code_operand operand) {
    while (operand.kind == KIN_OPERAND_REGISTER) {
        const kin_text local = local_name(code, pc, operand.index);
        if (local.length) return (kin_vm_name){KIN_VM_NAMED_LOCAL, local};
        const kin_code_instruction *setter = find_setter(code, pc, operand.index);
        if (setter && (setter->opcode == KIN_CODE_GET || setter->opcode == KIN_CODE_METHOD))
            return name_indexing(code, setter);
        if (!setter || setter->opcode != KIN_CODE_MOVE) break;
        pc = (int32_t)(setter - code->instructions);
        operand = setter->b;
    }
    const kin_text upvalue = operand.kind == KIN_OPERAND_UPVALUE ? code->upvalue_names[operand.index] : (kin_text){0};
    return (kin_vm_name){upvalue.length ? KIN_VM_NAMED_UPVALUE : KIN_VM_UNNAMED, upvalue};
}
