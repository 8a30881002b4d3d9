/* The platform layer: threads, clocks and files. */
#ifdef __linux__
#define _GNU_SOURCE /* for sched_setaffinity */
#endif
#include "kin/unstable/platform.h"
#include "support/test.h"

#include <stdio.h>
#include <string.h>

#ifndef _WIN32
#include <glob.h>
#include <sched.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

enum {
    PLAYERS = 4,
    ROUNDS = 50
};

typedef struct turns {
    kin_mutex *mutex;
    kin_condition *changed;
    int seats_taken, turn;
} turns;

static void take_turns(void *context) {
    turns *game = context;
    kin_mutex_lock(game->mutex);
    int seat = game->seats_taken++;
    for (int round = 0; round < ROUNDS; round++) {
        while (game->turn % PLAYERS != seat)
            kin_condition_wait(game->changed, game->mutex);
        game->turn++;
        kin_condition_broadcast(game->changed);
    }
    kin_mutex_unlock(game->mutex);
}

static void threads_take_turns(void **state) {
    (void)state;
    turns game = {.mutex = kin_mutex_new(), .changed = kin_condition_new()};
    kin_thread *threads[PLAYERS];
    for (int i = 0; i < PLAYERS; i++)
        assert_non_null(threads[i] = kin_thread_start(take_turns, &game));
    for (int i = 0; i < PLAYERS; i++)
        kin_thread_join(threads[i]);
    assert_int_equal(game.turn, PLAYERS * ROUNDS);
    kin_condition_free(game.changed);
    kin_mutex_free(game.mutex);
}

static void the_clock_moves_on_during_sleep(void **state) {
    (void)state;
    double start = kin_clock_seconds();
    kin_sleep(-1);
    kin_sleep(0.02);
    assert_true(kin_clock_seconds() - start >= 0.01);
}

static void assert_file_holds(const char *path, const char *bytes, size_t size) {
    kin_file_contents contents;
    assert_true(kin_file_read(path, &contents, NULL));
    assert_int_equal(contents.size, size);
    assert_memory_equal(contents.bytes, bytes, size + 1);
    kin_file_contents_free(&contents);
}

static void replacing_a_file_changes_its_bytes_and_stamp(void **state) {
    (void)state;
    const char *path = "platform-\xC3\xA9.bin";
    kin_file_stamp before, after;
    assert_true(kin_file_replace(path, "a\0\r\nb", 5, NULL));
    assert_file_holds(path, "a\0\r\nb", 5);
    assert_true(kin_file_stamp_read(path, &before));
    assert_int_equal(before.size, 5);

    assert_true(kin_file_replace(path, "other", 5, NULL));
    assert_true(kin_file_stamp_read(path, &after));
    assert_memory_not_equal(&before, &after, sizeof after);

    assert_true(kin_file_replace(path, NULL, 0, NULL));
    assert_file_holds(path, "", 0);
}

static void failures_name_the_path(void **state) {
    (void)state;
    kin_file_error error;
    kin_file_contents contents;
    kin_file_stamp stamp;
    assert_false(kin_file_read("missing/file", &contents, &error));
    assert_non_null(strstr(error.message, "cannot read missing/file: "));
    assert_false(kin_file_replace("missing/file", "x", 1, &error));
    assert_non_null(strstr(error.message, "cannot write missing/file: "));
    assert_false(kin_file_stamp_read("missing/file", &stamp));
    assert_false(kin_file_read(".", &contents, &error));
    assert_false(kin_file_replace(".", "x", 1, &error));
}

#ifndef _WIN32
static void a_failed_write_keeps_the_old_file(void **state) {
    (void)state;
    assert_true(kin_file_replace("platform-full.bin", "old", 3, NULL));
    struct rlimit previous;
    getrlimit(RLIMIT_FSIZE, &previous);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){.rlim_cur = 4, .rlim_max = previous.rlim_max});
    bool replaced = kin_file_replace("platform-full.bin", "far too long", 12, NULL);
    setrlimit(RLIMIT_FSIZE, &previous);
    assert_false(replaced);
    assert_file_holds("platform-full.bin", "old", 3);

    char pattern[64];
    snprintf(pattern, sizeof pattern, ".kin-%ld-*", (long)getpid());
    glob_t leftovers;
    assert_int_equal(glob(pattern, 0, NULL, &leftovers), GLOB_NOMATCH);
}

static void replacing_keeps_links_and_permissions(void **state) {
    (void)state;
    unlink("platform-link.bin");
    assert_true(kin_file_replace("platform-target.bin", "old", 3, NULL));
    assert_int_equal(chmod("platform-target.bin", 0660), 0);
    assert_int_equal(symlink("platform-target.bin", "platform-link.bin"), 0);
    assert_true(kin_file_replace("platform-link.bin", "new", 3, NULL));
    assert_file_holds("platform-target.bin", "new", 3);
    struct stat info;
    assert_int_equal(stat("platform-target.bin", &info), 0);
    assert_int_equal(info.st_mode & 0777, 0660);
}

static uint32_t quota_after_writing(const char *path, const char *text) {
    assert_true(kin_file_replace(path, text, strlen(text), NULL));
    return kin_cpu_quota("platform-groups.txt", "platform-groups");
}

static void the_lowest_quota_along_a_control_group_counts(void **state) {
    (void)state;
    mkdir("platform-groups", 0777);
    mkdir("platform-groups/game", 0777);
    mkdir("platform-groups/cpu", 0777);
    quota_after_writing("platform-groups.txt", "0::/game\n");
    quota_after_writing("platform-groups/cpu.max", "max 100000\n");
    assert_int_equal(quota_after_writing("platform-groups/game/cpu.max", "max 100000\n"), 0);
    assert_int_equal(quota_after_writing("platform-groups/game/cpu.max", "250000 100000\n"), 3);
    assert_int_equal(quota_after_writing("platform-groups/cpu.max", "200000 100000\n"), 2);

    quota_after_writing("platform-groups.txt", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1f");
    quota_after_writing("platform-groups/cpu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(quota_after_writing("platform-groups/cpu/cpu.cfs_quota_us", "-1\n"), 0);
    assert_int_equal(quota_after_writing("platform-groups/cpu/cpu.cfs_quota_us", "50000\n"), 1);
    assert_int_equal(kin_cpu_quota("missing/file", "platform-groups"), 0);
}
#endif

#ifdef __linux__
static void read_affinity(void *cores) {
    sched_getaffinity(0, sizeof(cpu_set_t), cores);
}

static void pin_and_start_a_thread(void *cores) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    kin_thread_join(kin_thread_start(read_affinity, cores));
}

static void a_pinned_thread_starts_threads_on_all_cores_of_the_process(void **state) {
    (void)state;
    cpu_set_t of_process, of_thread;
    read_affinity(&of_process);
    kin_thread_join(kin_thread_start(pin_and_start_a_thread, &of_thread));
    assert_true(CPU_EQUAL(&of_process, &of_thread));
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_take_turns),
        cmocka_unit_test(the_clock_moves_on_during_sleep),
        cmocka_unit_test(replacing_a_file_changes_its_bytes_and_stamp),
        cmocka_unit_test(failures_name_the_path),
#ifndef _WIN32
        cmocka_unit_test(a_failed_write_keeps_the_old_file),
        cmocka_unit_test(replacing_keeps_links_and_permissions),
        cmocka_unit_test(the_lowest_quota_along_a_control_group_counts),
#endif
#ifdef __linux__
        cmocka_unit_test(a_pinned_thread_starts_threads_on_all_cores_of_the_process),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
