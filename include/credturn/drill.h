/* Since 1.1. What a provider adds so that `credturn drill` can rehearse a rotation at its service.
 *
 *   plan -> make_throwaway -> open_session -> (an ordinary rotation) -> check -> remove_throwaway
 *
 * A step is called again after CT_WAIT, CT_TRANSIENT or CT_IN_DOUBT, for two minutes at most. After
 * a crash, a new process calls `remove_throwaway` alone, with `journal` as `plan` left it. */
#ifndef CREDTURN_DRILL_H
#define CREDTURN_DRILL_H

#include <credturn/provider.h>

/* It never grows. */
typedef struct {
    /* Set by the host. */
    const char *tag;  /* 12 letters and digits that nothing else bears; also the rotation's tag */
    json_t *settings; /* the service's; `plan` takes out what would reach beyond the throwaway */
    json_t *journal;  /* an object, committed unsealed after `plan`: no secret */
    ct_variables *leaked;          /* `make_throwaway` adds the credential, as a store holds one */
    const ct_variables *delivered; /* for `check`: the same variables after the rotation */

    /* Set by `make_throwaway` before a request that may make something, and cleared only if the
     * service refused the first. While it is false, `remove_throwaway` is not called. */
    bool made;
    void *own; /* the provider's; `remove_throwaway` releases it */

    ct_error error; /* the step's result: CT_OK on entry */
} ct_drill;

/* Takes CT_NOTE_PRINCIPAL and CT_NOTE_CHANGE from `plan`, CT_NOTE_PROOF and CT_NOTE_WARNING. */
CT_API void ct_drill_note(ct_drill *drill, ct_note kind, const char *format, ...) CT_PRINTF(3, 4);
/* As ct_rotation_settle. */
CT_API bool ct_drill_settle(ct_drill *drill, bool agrees, int64_t settle_ms, const char *otherwise);

/* Returns the status of the drill's error. CT_REFUSED means that the administrator lacks a right,
 * and the hint gives the grant. */
typedef ct_status ct_drill_step(ct_service *service, ct_drill *drill);

typedef struct ct_drill_steps {
    /* Read-only. Notes the throwaway's name and what will be made. */
    ct_drill_step *plan;
    /* Makes a principal that has no access to real data, with a credential that works. */
    ct_drill_step *make_throwaway;
    /* Optional. Opens a session with that credential, as a thief would. */
    ct_drill_step *open_session;
    /* Optional. That session has ended, and the replacement can do an application's work. */
    ct_drill_step *check;
    /* Removes all that the drill and its rotation made or may have made, which it finds by the
     * tag, and nothing else. CT_FOREIGN if this service is not the one that `plan` saw. */
    ct_drill_step *remove_throwaway;
} ct_drill_steps;

#endif
