/* Checking a system's descriptor, and copying it. */
#include "systems/scheduler.h"

#include <math.h>
#include <string.h>

enum {
    MAX_LIST_LENGTH = 65535
};

static bool is_name(const char *name) {
    return name && name[0] && strlen(name) <= KIN_MAX_NAME_LENGTH;
}

static bool are_names(const char *const *names, size_t count) {
    if (count > MAX_LIST_LENGTH || (count && !names)) return false;
    for (size_t i = 0; i < count; i++)
        if (!is_name(names[i])) return false;
    return true;
}

static bool are_types(const kin_world *world, const kin_type *types, size_t count) {
    if (count > MAX_LIST_LENGTH || (count && !types)) return false;
    for (size_t i = 0; i < count; i++)
        if (!kin_typedef_of(world, types[i])) return false;
    return true;
}

static bool is_duration(double seconds) {
    return isfinite(seconds) && seconds >= 0;
}

static const char *find_fault(const kin_world *world, const kin_system_desc *desc) {
    if (desc->phase && !is_name(desc->phase)) return "the name of its phase must have 1 to 255 bytes";
    if (!are_names(desc->before, desc->before_count)) return "`before` must hold names of systems";
    if (!are_names(desc->after, desc->after_count)) return "`after` must hold names of systems";
    if (!are_types(world, desc->required, desc->required_count)) return "it requires a type that does not exist";
    if (!is_duration(desc->every) || !is_duration(desc->fixed)) return "its timer must be a positive number of seconds";
    if (desc->every > 0 && desc->fixed > 0) return "it cannot have both `every` and `fixed`";
    if (desc->max_steps && desc->fixed == 0) return "`max_steps` needs `fixed`";
    if (desc->parallel && !desc->each_run) return "`parallel` needs `each_run`";
    return NULL;
}

static size_t names_size(const char *const *names, size_t count) {
    size_t size = count * sizeof *names;
    for (size_t i = 0; i < count; i++)
        size += strlen(names[i]) + 1;
    return size;
}

static void *append(char **end, const void *bytes, size_t size) {
    void *start = *end;
    if (size) memcpy(start, bytes, size);
    *end += size;
    return start;
}

static const char *append_string(char **end, const char *string) {
    return append(end, string, strlen(string) + 1);
}

kin_status kin_declaration_new(kin_world *world, const kin_system_desc *desc, kin_declaration **declaration) {
    if (!desc || !is_name(desc->name))
        return kin_fail(world, KIN_ERR_ARGUMENT, "the name of a system must have 1 to 255 bytes");
    const char *fault = find_fault(world, desc);
    if (fault) return kin_fail(world, KIN_ERR_ARGUMENT, "system '%s': %s", desc->name, fault);
    kin_query query;
    kin_status status = kin_query_init(&query, world, desc->terms, desc->term_count);
    if (status != KIN_OK) return status;

    const char *phase = desc->phase ? desc->phase : KIN_UPDATE;
    size_t terms_size = desc->term_count * sizeof *desc->terms;
    size_t required_size = desc->required_count * sizeof *desc->required;
    size_t size = sizeof(kin_declaration) + terms_size + required_size + names_size(desc->before, desc->before_count) +
                  names_size(desc->after, desc->after_count) + strlen(desc->name) + 1 + strlen(phase) + 1;
    kin_declaration *copy = kin_alloc(world, size);
    if (!copy) return KIN_ERR_NOMEM;
    *copy = (kin_declaration){.desc = *desc, .query = query, .size = size};

    /* The most strictly aligned parts come first. */
    char *end = (char *)(copy + 1);
    copy->query.terms = copy->desc.terms = append(&end, desc->terms, terms_size);
    const char **before = append(&end, desc->before, desc->before_count * sizeof *before);
    const char **after = append(&end, desc->after, desc->after_count * sizeof *after);
    copy->desc.required = append(&end, desc->required, required_size);
    for (size_t i = 0; i < desc->before_count; i++)
        before[i] = append_string(&end, before[i]);
    for (size_t i = 0; i < desc->after_count; i++)
        after[i] = append_string(&end, after[i]);
    copy->desc.before = before;
    copy->desc.after = after;
    copy->desc.name = append_string(&end, desc->name);
    copy->desc.phase = append_string(&end, phase);
    if (!desc->max_steps) copy->desc.max_steps = KIN_DEFAULT_MAX_STEPS;
    *declaration = copy;
    return KIN_OK;
}
