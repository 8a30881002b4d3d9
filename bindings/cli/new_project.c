/* `kin new`: makes a project from the templates. It lists all the files first, and writes none if one is there. */
#include "cli/program.h"
#include "cli/subcommands.h"
#include "host/embedded.h"
#include "kin/unstable/platform.h"
#include "kin_locations.h"
#include "lua/compat.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The build generates these from templates/, examples/love/problems.lua and lua/types. */
extern const kin_embedded_module kin_template_files[], kin_love_problems_file[], kin_type_files[];

#ifdef _WIN32
#define LIBRARY_EXTENSION ".dll"
#else
#define LIBRARY_EXTENSION ".so"
#endif

typedef struct project {
    const char *folder;
    bool is_for_love;
    bool writes; /* false while the paths are only being checked */
    char name[KIN_MAX_PATH], identity[KIN_MAX_PATH];
    /* The folders of this kin that hold `kin/init.lua`, `kin/native.so` and the annotations. */
    char modules[KIN_MAX_PATH], libraries[KIN_MAX_PATH], types[KIN_MAX_PATH];
} project;

static bool exists(const char *path) {
    kin_file_stamp stamp;
    return kin_file_stamp_read(path, &stamp);
}

/* Writes "FIRST/SECOND" to `path`, which has KIN_MAX_PATH bytes. */
static bool join(char *path, const char *first, const char *second) {
    if (snprintf(path, KIN_MAX_PATH, "%s/%s", first, second) < KIN_MAX_PATH) return true;
    fputs("kin: the path is too long\n", stderr);
    return false;
}

/* ---- Where this kin is ---- */

/* Resolves a path that is relative to the program's folder, and has ".." only at its start. */
static bool beside_program(char *path, const char *program, const char *relative) {
    char folder[KIN_MAX_PATH];
    (void)snprintf(folder, sizeof folder, "%s", program);
    for (char *slash; (slash = strrchr(folder, '/')) != NULL; relative += strlen("../")) {
        *slash = '\0';
        if (strncmp(relative, "../", strlen("../")) != 0) break;
    }
    return join(path, folder, relative);
}

static bool find_package(project *self) {
    static const struct { const char *modules, *libraries, *luajit_libraries, *types; } layouts[] = {KIN_LAYOUTS};
    char program[KIN_MAX_PATH], library[KIN_MAX_PATH];
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts && kin_program_path(program, sizeof program); i++) {
        const char *libraries = self->is_for_love ? layouts[i].luajit_libraries : layouts[i].libraries;
        if (beside_program(self->modules, program, layouts[i].modules) &&
            beside_program(self->libraries, program, libraries) &&
            beside_program(self->types, program, layouts[i].types) &&
            join(library, self->libraries, "kin/native" LIBRARY_EXTENSION) && exists(library))
            return true;
    }
    fprintf(stderr, "kin: %s is not installed with this program; see docs/install.md\n",
            self->is_for_love ? "kin's package for LuaJIT, which LÖVE needs," : "kin's Lua package");
    return false;
}

/* ---- Files ---- */

/* Returns whether the file is there, or a file in the place of a folder after `start`. It then cuts `path` to that. */
static bool find_obstacle(char *path, size_t start) {
    char inside[KIN_MAX_PATH + 2];
    for (char *slash = path + start; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        (void)snprintf(inside, sizeof inside, "%s/.", path);
        if (exists(path) && !exists(inside)) return true;
    }
    return exists(path);
}

static bool put(const project *self, const char *inside, const char *name, const char *bytes, size_t size) {
    char folder[KIN_MAX_PATH], path[KIN_MAX_PATH];
    kin_file_error error;
    if (inside && !join(folder, self->folder, inside)) return false;
    if (!join(path, inside ? folder : self->folder, name)) return false;
    if (self->writes ? kin_file_create(path, bytes, size, &error) : !find_obstacle(path, strlen(self->folder)))
        return true;
    if (self->writes)
        fprintf(stderr, "kin: %s\n", error.message);
    else
        fprintf(stderr, "kin: %s is there already, so nothing was written\n", path);
    return false;
}

/* Appends a value as the inside of a string literal, which is then the same in Lua and in JSON. */
static char *append_escaped(char *out, const char *value) {
    for (; *value; value++) {
        if (*value == '"' || *value == '\\') *out++ = '\\';
        *out++ = (unsigned char)*value < ' ' ? '_' : *value;
    }
    return out;
}

static bool put_template(const project *self, const char *name, const kin_embedded_module *file) {
    const char *const values[][2] = {{"@NAME@", self->name},
                                     {"@IDENTITY@", self->identity},
                                     {"@LUA@", KIN_INTERPRETER},
                                     {"@VERSION@", KIN_LUAJIT ? "LuaJIT" : LUA_VERSION},
                                     {"@MODULES@", self->modules},
                                     {"@LIBRARIES@", self->libraries},
                                     {"@EXTENSION@", LIBRARY_EXTENSION},
                                     {"@TYPES@", self->types}};
    size_t marks = 0;
    for (const char *at = file->text; (at = strchr(at, '@')) != NULL; at++)
        marks++;
    char *text = malloc(file->size + marks * 2 * KIN_MAX_PATH), *out = text;
    if (!text) return fputs("kin: out of memory\n", stderr), false;
    for (const char *at = file->text; *at;) {
        size_t i = 0;
        while (i < sizeof values / sizeof *values && strncmp(at, values[i][0], strlen(values[i][0])) != 0)
            i++;
        if (i == sizeof values / sizeof *values) {
            *out++ = *at++;
        } else {
            out = append_escaped(out, values[i][1]);
            at += strlen(values[i][0]);
        }
    }
    const bool is_put = put(self, NULL, name, text, (size_t)(out - text));
    free(text);
    return is_put;
}

/* An embedded file's `chunk_name` is "@" and its path. */
static bool put_all(const project *self, const char *inside, const kin_embedded_module *files) {
    for (; files->name; files++)
        if (!put(self, inside, files->chunk_name + 1, files->text, files->size)) return false;
    return true;
}

static bool copy_library(const project *self, const char *name) {
    char path[KIN_MAX_PATH];
    kin_file_contents contents;
    kin_file_error error;
    if (!join(path, self->libraries, name)) return false;
    if (!exists(path)) return true;
    if (!kin_file_read(path, &contents, &error)) return fprintf(stderr, "kin: %s\n", error.message), false;
    const bool is_put = put(self, "lib", name, contents.bytes, contents.size);
    kin_file_contents_free(&contents);
    return is_put;
}

static bool put_project(const project *self) {
    const char *prefix = self->is_for_love ? "@love/" : "@plain/";
    for (const kin_embedded_module *file = kin_template_files; file->name; file++) {
        if (strncmp(file->chunk_name, prefix, strlen(prefix)) != 0) continue;
        if (!put_template(self, file->chunk_name + strlen(prefix), file)) return false;
    }
    return !self->is_for_love ||
           (put_all(self, NULL, kin_love_problems_file) && put_all(self, "lib", kin_embedded_modules) &&
            put_all(self, "lib/kin/types", kin_type_files) && copy_library(self, "kin/native" LIBRARY_EXTENSION) &&
            copy_library(self, "kin/server" LIBRARY_EXTENSION));
}

/* ---- The command ---- */

/* The name is the path's last part. The identity names LÖVE's save folder, so it has nothing that Windows forbids. */
static void name_project(project *self) {
    const char *end = self->folder + strlen(self->folder);
    while (end > self->folder && strchr("/\\", end[-1]))
        end--;
    const char *start = end;
    while (start > self->folder && !strchr("/\\", start[-1]))
        start--;
    (void)snprintf(self->name, sizeof self->name, "%.*s", (int)(end - start), start);
    if (strspn(self->name, ".") == strlen(self->name)) (void)snprintf(self->name, sizeof self->name, "game");
    memcpy(self->identity, self->name, sizeof self->identity);
    for (char *at = self->identity; (at = strpbrk(at, "<>:\"|?*")) != NULL;)
        *at = '_';
}

int kin_cli_new(int argc, char **argv) {
    project self = {0};
    bool takes_options = true;
    for (int i = 1; i < argc; i++) {
        if (takes_options && strcmp(argv[i], "--") == 0)
            takes_options = false;
        else if (takes_options && strcmp(argv[i], "--love") == 0)
            self.is_for_love = true;
        else if (takes_options && argv[i][0] == '-')
            return kin_cli_usage_error("unknown option '%s'; new takes --love", argv[i]);
        else if (self.folder)
            return kin_cli_usage_error("new takes one name, and got '%s' too", argv[i]);
        else
            self.folder = argv[i];
    }
    if (!self.folder || !*self.folder) return kin_cli_usage_error("new needs the name of a folder");
    name_project(&self);
    if (!find_package(&self) || !put_project(&self)) return KIN_EXIT_FAILURE;
    self.writes = true;
    if (!put_project(&self)) return KIN_EXIT_FAILURE;
    printf("Made %s. In that folder:\n  %-30s plays the game, and reloads game.lua when you save it\n  %-30s runs its "
           "specs\n",
           self.folder, self.is_for_love ? "love ." : KIN_PROGRAM " run game.lua --watch", "busted");
    return KIN_EXIT_OK;
}
