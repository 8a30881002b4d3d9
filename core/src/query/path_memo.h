/*
 * Searches along paths of links, for `up` and `reaches`. A memo keeps what has been found for each entity, until the
 * links or types that the search reads have changed. So asking for every entity in turn takes linear time. Memos also
 * keep the answers of subqueries that depend on a single entity.
 */
#ifndef KIN_QUERY_PATH_MEMO_H
#define KIN_QUERY_PATH_MEMO_H

#include "kin/query.h"
#include "links/sides.h"

typedef struct kin_path_question {
    const kin_typedef *link;
    const kin_typedef *having; /* if set: which ancestor has this type? */
    kin_entity to;             /* if set: is this live entity reached? */
    kin_entity from;           /* if set: does this live entity reach the one that is asked about? */
    uint32_t subquery;         /* if set, 1 more than the index of a term: has the subquery a row from there on? */
} kin_path_question;

typedef struct kin_path_memo {
    kin_path_question question;
    /* By chunk: NULL, or for each slot a generation in the high half and an answer in the low half. */
    KIN_ARRAY(uint64_t *) pages;
    uint64_t epoch; /* at which it was last emptied */
    uint64_t last_use;
    uint32_t era;
    uint32_t generation;
    bool is_filled;      /* for `from`: the search has been made */
    bool meets_future;   /* for `from`: the search met a target that may yet be spawned */
    bool meets_unloaded; /* for `from`: it met one that may be loaded */
    uint64_t round;      /* for `subquery`: the `round` of the paths in which it was last emptied */
} kin_path_memo;

typedef struct kin_path_frame {
    kin_entity entity;
    uint32_t position; /* of the next target to follow */
    uint32_t index;    /* in `open` */
    uint32_t lowest;   /* the lowest index in `open` that it is known to reach */
} kin_path_frame;

enum {
    KIN_SPARE_PATH_MEMOS = 8 /* for the walks around and inside the query that needs most */
};

/* All its memory is scratch. Start it zeroed, with `world` set. */
typedef struct kin_paths {
    kin_world *world;
    kin_path_memo memos[KIN_MAX_TERMS + KIN_SPARE_PATH_MEMOS];
    uint32_t most_asked;   /* the most memos that one query has needed; that many and the spare ones are in use */
    kin_path_memo passing; /* for a question whose end is a variable */
    kin_path_memo visited;
    uint64_t uses;
    uint64_t round; /* grows whenever the answers of subqueries may no longer hold */
    uint64_t work;  /* counts the entities that searches have visited and the rows that steps have taken, for tests */
    KIN_ARRAY(kin_path_frame) frames;
    kin_entity_array open;
    kin_entity_array found; /* kin_paths_collect appends to this, and its caller shortens it again */
    bool has_failed;        /* a search has run out of memory, and found nothing */
} kin_paths;

void kin_paths_free(kin_paths *paths);

/* Returns a memo for the question, valid until the next call. With `is_passing`, it evicts no other memo. */
kin_path_memo *kin_paths_memo(kin_paths *paths, kin_path_question question, bool is_passing);

/*
 * Follows a single link from `entity`, and returns the first live entity that meets the question, or 0. `entity` itself
 * counts.
 */
kin_entity kin_paths_climb(kin_paths *paths, kin_path_memo *memo, kin_entity entity);

/* Returns whether the live entity reaches the question's `to`. */
bool kin_paths_reach(kin_paths *paths, kin_path_memo *memo, kin_entity entity);

typedef bool (*kin_path_test)(void *context, kin_entity entity);

/* Returns whether the live entity reaches one that passes the test, which may not search along lists itself. */
bool kin_paths_reach_passing(kin_paths *paths, kin_path_memo *memo, kin_entity entity, kin_path_test test,
                             void *context);

/* Returns whether the question's `from` reaches the live entity. */
bool kin_paths_are_reached(kin_paths *paths, kin_path_memo *memo, kin_entity entity);

/*
 * Appends to `found` the live entities that `start` reaches, or with `backward` those that reach it, each once. Going
 * backward needs an inverse or a reverse index. Returns false if it stops after more than `budget` links.
 */
bool kin_paths_collect(kin_paths *paths, const kin_typedef *link, kin_entity start, bool backward, size_t budget);

typedef enum kin_subquery_answer {
    KIN_SUBQUERY_UNKNOWN,
    KIN_SUBQUERY_NO,
    KIN_SUBQUERY_YES
} kin_subquery_answer;

/* Gets and sets the answer for a live entity, or for 0, in the memo of a subquery. Setting may set `has_failed`. */
kin_subquery_answer kin_paths_answer(const kin_path_memo *memo, kin_entity entity);
void kin_paths_set_answer(kin_paths *paths, kin_path_memo *memo, kin_entity entity, kin_subquery_answer answer);

/* Returns the entities that link to a target. The type must have a reverse index, or an inverse and a live target. */
kin_targets kin_holders_of(const kin_typedef *link, kin_entity target);

#endif
