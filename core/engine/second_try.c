/* The second try, with the rights kept, for a rotation that cannot be undone because its old
 * credential went first. It is an ordinary rotation of the replacement under `original`, so a crash
 * in between leaves only open work, whose advice is that very command. */
#include "core/engine/second_try.h"
#include "core/job/commit.h"
#include "core/job/work.h"

void ct_run_start_second_tries(ct_run *run)
{
    CT_EACH (ct_job, job, &run->jobs) {
        if (!job->second_try_due)
            continue;
        job->second_try_due = false;
        ct_job *second = ct_job_of_login(job, &job->rotation.fresh);
        second->second_try_of = job;
        second->trigger = CT_BY_REQUEST;
        second->rotation.replace = second->deferred = true;
        ct_list_add(&run->jobs, second);
    }
}

static void take_notes(ct_job *first, const ct_job *second, ct_note kind)
{
    ct_job_drop_notes(first, kind);
    CT_EACH (const ct_job_note, note, &second->notes)
        if (note->kind == kind)
            ct_job_add_note(first, kind, "%s", note->text);
}

static void merge(ct_job *first, ct_job *second)
{
    static const ct_note taken[] = {CT_NOTE_NEW_KEY, CT_NOTE_NEW_PRINCIPAL, CT_NOTE_RIGHTS_AFTER,
                                    CT_NOTE_DROPPED, CT_NOTE_KEPT};
    for (size_t i = 0; i < CT_COUNT(taken); i++)
        take_notes(first, second, taken[i]);
    ct_login between = first->rotation.fresh;
    first->rotation.fresh = second->rotation.fresh;
    second->rotation.fresh = between;
    first->rotation.profile = CT_KEEP;
    first->rotation.narrows = false;
    first->rotation.applied = second->rotation.applied;
    ct_job_drop_work(first, CT_WORK_UNHEALTHY);
    json_array_extend(first->work, second->work);
    ct_job_clear_verdict(first);
    ct_job_note_fallback(first);
    ct_machine_on(first, CT_ON_RIGHTS_REGAINED);
    ct_job_record_outcome(first);
}

void ct_run_merge_second_tries(ct_run *run)
{
    CT_EACH (ct_job, second, &run->jobs) {
        ct_job *first = second->second_try_of;
        if (!first || ct_job_is_unfinished(second) || ct_job_is_unfinished(first))
            continue;
        if (second->outcome == CT_ROTATED)
            merge(first, second);
        else if (ct_job_has(second, CT_DELIVERED))
            continue;
        else
            ct_job_add_note(first, CT_NOTE_WARNING,
                            "a second try with its rights kept failed too: %s",
                            second->failure ? second->failure : "it was not begun");
        ct_machine_end(second, CT_OMITTED);
    }
}
