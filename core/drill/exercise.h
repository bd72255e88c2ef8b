/* An exercise is the drill of one service. */
#ifndef CORE_DRILL_EXERCISE_H
#define CORE_DRILL_EXERCISE_H

#include "core/backends/backends.h"

typedef struct {
    ct_drill drill; /* first, so that a pointer to one is a pointer to the other */
    const ct_service_handle *service; /* NULL if an earlier run's is not configured */
    void (*show)(const char *line);   /* progress; may be NULL */
    char id[17], tag[13];
    char *parent;   /* the folder in which it makes its own */
    bool leftover;  /* an earlier run began it */
    json_t *result; /* its entry under `drills` */
    struct {
        unsigned answers;
        int64_t began_ms, agreed_since_ms;
    } settling;
} ct_exercise;

ct_exercise *ct_exercise_new(const char *provider, const char *service);
void ct_exercise_free(ct_exercise *exercise);

bool ct_exercise_is(const ct_exercise *exercise, const char *state);
void ct_exercise_set_state(ct_exercise *exercise, const char *state);
/* Ends it as refused for CT_REFUSED, else as failed. After a failure, another is only a warning. */
void ct_exercise_stop(ct_exercise *exercise, const char *step, const ct_error *why);

/* Calls a provider's step, which may be NULL, until it has an answer. */
ct_status ct_exercise_call(ct_exercise *exercise, const char *name, ct_drill_step *step);
/* The same, and stops the exercise unless the step passes. */
bool ct_exercise_take(ct_exercise *exercise, const char *name, ct_drill_step *step);

#endif
