#include "runs.h"
#include "internal.h"

typedef struct {
    const char *run;
    bool alive;
} question;

static ct_status ask(ct_state *state, void *context, ct_error *error)
{
    question *asked = context;
    return state->db->type->is_held(state->db, ct_run_lock(asked->run), &asked->alive, error);
}

ct_status ct_state_run_is_alive(ct_state *state, const char *run, bool *alive, ct_error *error)
{
    question asked = {run, false};
    ct_status status = ct_state_read(state, ask, &asked, error);
    *alive = asked.alive;
    return status;
}
