#include "core/engine/edits.h"
#include "core/engine/carriers.h"

#include <stdlib.h>
#include <string.h>

static ct_search *search_store(ct_run *run, ct_site_store *store, const ct_survey *survey,
                               const ct_list *jobs, ct_direction direction)
{
    ct_search *searches = ct_alloc(jobs->count, sizeof *searches);
    for (size_t i = 0; i < jobs->count; i++) {
        const ct_job *job = jobs->items[i];
        const ct_login *old = &job->rotation.old;
        const ct_login *fresh = direction == CT_REHEARSE ? NULL : &job->rotation.fresh;
        searches[i] = (ct_search){.provider = job->provider,
                                  .service = job->service,
                                  .from = direction == CT_BACK ? fresh : old,
                                  .to = direction == CT_BACK ? old : fresh};
        if (store->info.write_only)
            ct_carriers_locate(job, store, &searches[i]);
    }
    if (store->info.write_only)
        return searches;
    CT_SCOPED_SURVEY own =
        survey ? NULL
               : ct_survey_new(&run->site, store->snapshot.variables, store->snapshot.remarks);
    ct_locate(survey ? survey : own, searches, jobs->count);
    for (size_t i = 0; own && i < jobs->count; i++)
        ct_list_drop(&searches[i].sightings);
    return searches;
}

static char *spelling_key(const ct_edit_set *set, const ct_edit_origin *origin)
{
    CT_SCOPED char *key = ct_format("%s\n%s\n%d\n%zu", set->store->info.name,
                                    origin->place.variable->name, origin->place.field, origin->nth);
    return ct_strndup(ct_sha256(key, strlen(key)).hex, 32);
}

static ct_secret *bytes_at(const ct_place *place)
{
    return ct_secret_new(ct_secret_expose(place->variable->value) + place->offset, place->size);
}

static void fill_edit(const ct_edit_set *set, ct_direction direction, const ct_edit_origin *origin,
                      ct_edit *edit)
{
    const ct_place *place = &origin->place;
    const ct_job *job = origin->job;
    *edit = (ct_edit){.variable = place->variable, .offset = place->offset, .size = place->size};
    if (direction == CT_REHEARSE) {
        CT_SCOPED char *stand_in = ct_format("x%s%d", job->tag, place->field);
        edit->replacement = ct_secret_new(stand_in, strlen(stand_in));
    } else if (direction == CT_FORWARD) {
        edit->replacement = ct_field_text(&job->rotation.fresh, place->field, place->encoding);
    } else if (set->store->info.write_only) {
        edit->replacement = bytes_at(place); /* the carriers are the old values */
    } else {
        CT_SCOPED char *key = spelling_key(set, origin);
        const json_t *kept = json_object_get(job->spellings, key);
        edit->verbatim = ct_secret_from_json(json_array_get(kept, 1));
        edit->replacement = kept ? ct_secret_from_json(json_array_get(kept, 0))
                                 : ct_field_text(&job->rotation.old, place->field, place->encoding);
    }
}

static void add_origins(ct_edit_set *set, ct_job *job, const ct_search *search)
{
    CT_SCOPED_MAP last = {0}; /* from a field and a name to its latest origin */
    for (size_t i = 0; i < search->count; i++) {
        const ct_place *place = &search->places[i];
        if (place->field == CT_FIELD_ID && search->to && !search->to->id)
            continue;
        ct_edit_origin *origin = &set->origins[set->count++];
        CT_SCOPED char *key = ct_format("%d%s", place->field, place->variable->name);
        void **slot = ct_map_slot(&last, key, strlen(key));
        const ct_edit_origin *earlier = *slot;
        *origin = (ct_edit_origin){job, *place, earlier ? earlier->nth + 1 : 0};
        *slot = origin;
    }
}

static int by_position(const void *left, const void *right)
{
    return ct_place_compare(&((const ct_edit_origin *)left)->place,
                            &((const ct_edit_origin *)right)->place);
}

ct_edit_set ct_edits_find(ct_run *run, ct_site_store *store, const ct_survey *survey,
                          const ct_list *jobs, ct_direction direction)
{
    ct_edit_set set = {.store = store, .jobs = jobs};
    set.searches = search_store(run, store, survey, jobs, direction);
    size_t most = 0;
    for (size_t i = 0; i < jobs->count; i++)
        most += set.searches[i].count;
    set.origins = ct_alloc(most, sizeof *set.origins);
    set.edits = ct_alloc(most, sizeof *set.edits);
    for (size_t i = 0; i < jobs->count; i++)
        add_origins(&set, jobs->items[i], &set.searches[i]);
    qsort(set.origins, set.count, sizeof *set.origins, by_position);
    for (size_t i = 0; i < set.count; i++)
        fill_edit(&set, direction, &set.origins[i], &set.edits[i]);
    return set;
}

/* Marks the edits that want another's bytes, and lists those that the store may be shown. */
static size_t set_overlaps_aside(ct_edit_set *set, size_t *shown)
{
    size_t count = 0;
    for (size_t i = 0; i < set->count; i++) {
        ct_edit *last = count ? &set->edits[shown[count - 1]] : NULL;
        ct_edit *edit = &set->edits[i];
        if (!last || last->variable != edit->variable || edit->offset >= last->offset + last->size)
            shown[count++] = i;
        else
            last->refusal = edit->refusal = "the same bytes belong to another credential too";
    }
    return count;
}

ct_status ct_edits_prepare(ct_edit_set *set, ct_error *error)
{
    const ct_site_store *store = set->store;
    CT_SCOPED size_t *shown = ct_alloc(set->count, sizeof *shown);
    size_t count = set_overlaps_aside(set, shown);
    if (!store->type->prepare)
        return CT_OK;
    CT_SCOPED ct_edit *edits = ct_alloc(count, sizeof *edits);
    for (size_t i = 0; i < count; i++) {
        edits[i] = set->edits[shown[i]];
        edits[i].refusal = NULL;
    }
    ct_status status = store->type->prepare(store->store, &store->snapshot, edits, count, error);
    for (size_t i = 0; i < count; i++) {
        set->edits[shown[i]].spelling = edits[i].spelling;
        if (edits[i].refusal)
            set->edits[shown[i]].refusal = edits[i].refusal;
    }
    return status;
}

void ct_edits_keep_spellings(const ct_edit_set *set)
{
    for (size_t i = 0; !set->store->info.write_only && i < set->count; i++) {
        const ct_edit_origin *origin = &set->origins[i];
        ct_job *job = origin->job;
        CT_SCOPED_SECRET written = bytes_at(&origin->place);
        CT_SCOPED_SECRET usual = ct_field_text(&job->rotation.old, origin->place.field, CT_PERCENT);
        CT_SCOPED_SECRET plain = ct_field_text(&job->rotation.old, origin->place.field, CT_PLAIN);
        const ct_secret *spelling = set->edits[i].spelling;
        if (ct_secret_equal(written, usual) && ct_secret_equal(written, plain) &&
            (!spelling || ct_secret_equal(spelling, written)))
            continue;
        CT_SCOPED char *key = spelling_key(set, origin);
        if (!job->spellings)
            job->spellings = json_object();
        if (!json_object_get(job->spellings, key))
            json_object_set_new(
                job->spellings, key,
                json_pack("[oo]", ct_secret_to_json(written), ct_secret_to_json(spelling)));
    }
}

void ct_edit_explain(const ct_edit_set *set, size_t index, ct_error *error)
{
    const ct_edit *edit = &set->edits[index];
    ct_fail(error, CT_REFUSED, "cannot change %s in %s: %s", edit->variable->name,
            set->store->info.name, edit->refusal);
    ct_hint(error, "give that variable a value of its own, written out in full, and run again");
}

void ct_edits_drop(ct_edit_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        ct_secret *owned[] = {(ct_secret *)set->edits[i].replacement,
                              (ct_secret *)set->edits[i].verbatim, set->edits[i].spelling};
        for (size_t j = 0; j < CT_COUNT(owned); j++)
            ct_secret_drop(&owned[j]);
    }
    ct_free(set->edits);
    ct_free(set->origins);
    ct_searches_free(set->searches, set->jobs->count);
}
