/*
 * A host that owns its loop: a script moves things, and this program draws them in the terminal, straight from the
 * columns of a component that the script declares. Edit the script while it runs.
 *
 * Usage: terminal_host SCRIPT [FRAMES]
 */
#include <kin/host.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#include <windows.h>
#else
#include <time.h>
#endif

enum {
    WIDTH = 60,
    HEIGHT = 20,
    FRAMES_PER_SECOND = 30
};

typedef struct screen {
    char cells[HEIGHT][WIDTH];
    char status[200];
    kin_field x, y, glyph;
} screen;

static void show_error(void *context, const char *message) {
    screen *view = context;
    snprintf(view->status, sizeof view->status, "%.*s", (int)strcspn(message, "\n"), message);
}

static void show_reload(void *context, const char *path) {
    screen *view = context;
    snprintf(view->status, sizeof view->status, "reloaded %s", path);
}

/* An edit may change a field's type or take it away, so the host checks before it casts a column. */
static kin_field find_field(kin_world *world, kin_type type, const char *name, kin_scalar scalar) {
    const kin_field_info *info = kin_field_describe(world, kin_field_find(world, type, name), NULL);
    return info && info->scalar == scalar && info->length == 0 ? info->handle : 0;
}

static kin_status plot(void *context, const kin_run *run) {
    screen *view = context;
    const float *x = kin_run_column(run, view->x), *y = kin_run_column(run, view->y);
    const uint8_t *glyph = kin_run_column(run, view->glyph);
    if (!x || !y || !glyph) return KIN_ERR_FIELD;
    for (uint32_t i = 0; i < run->count; i++)
        if (x[i] >= 0 && x[i] < WIDTH && y[i] >= 0 && y[i] < HEIGHT)
            view->cells[(int)y[i]][(int)x[i]] = glyph[i] >= ' ' && glyph[i] <= '~' ? (char)glyph[i] : '?';
    return KIN_OK;
}

static void draw(screen *view, kin_world *world) {
    kin_type sprite = kin_type_find(world, "Sprite");
    view->x = find_field(world, sprite, "x", KIN_F32);
    view->y = find_field(world, sprite, "y", KIN_F32);
    view->glyph = find_field(world, sprite, "glyph", KIN_U8);

    memset(view->cells, ' ', sizeof view->cells);
    kin_term term = {.type = sprite, .access = KIN_READ};
    kin_query sprites;
    bool drawn =
        kin_query_init(&sprites, world, &term, 1) == KIN_OK && kin_query_each_run(&sprites, plot, view) == KIN_OK;

    fputs("\033[H", stdout); /* to the top left; \033[K and \033[J clear what the last frame left */
    for (int row = 0; row < HEIGHT; row++)
        printf("|%.*s|\033[K\n", WIDTH, view->cells[row]);
    if (!drawn) puts("nothing to draw: it takes Sprite { x = \"f32\", y = \"f32\", glyph = \"u8\" }\033[K");
    printf("%zu entities. %s\033[J\n", kin_world_count(world), view->status);
    fflush(stdout);
}

static void sleep_for_a_frame(void) {
#ifdef _WIN32
    Sleep(1000 / FRAMES_PER_SECOND);
#else
    nanosleep(&(struct timespec){.tv_nsec = 1000000000 / FRAMES_PER_SECOND}, NULL);
#endif
}

int main(int argc, char **argv) {
    if (argc < 2 || argc > 3) {
        fputs("usage: terminal_host SCRIPT [FRAMES]\n", stderr);
        return 2;
    }
    long frames = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

    screen view = {.status = "Ctrl-C quits."};
    kin_host_desc desc = {.watch = true, .on_error = show_error, .on_reload = show_reload, .context = &view};
    kin_host *host;
    if (kin_host_new(&desc, &host) != KIN_OK) {
        fprintf(stderr, "%s\n", view.status);
        return 1;
    }
    /* A script that fails is still watched, so the error stays on the screen until it is fixed. */
    kin_host_script(host, argv[1]);
    for (long frame = 0; kin_host_running(host) && (frames <= 0 || frame < frames); frame++) {
        kin_host_update(host, 1.0 / FRAMES_PER_SECOND);
        draw(&view, kin_host_world(host));
        sleep_for_a_frame();
    }
    kin_host_free(host);
    return 0;
}
