#include "shelf.h"

#include <stdlib.h>

enum { MOST_IN_MEMORY = 1000 };

static ct_life *hold(ct_lives *lives, ct_life *life)
{
    ct_list_add(&lives->in_memory, life);
    return *ct_map_slot(&lives->by_id, &life->id, sizeof life->id) = life;
}

static ct_life *new_life(ct_lives *lives, int64_t id)
{
    ct_life *life = ct_alloc(1, sizeof *life);
    life->id = id;
    return hold(lives, life);
}

static ct_status read_life(void *context, const char *const *columns, ct_error *error)
{
    (void)error;
    ct_life *life = context;
    char *rest = (char *)columns[0];
    for (size_t at = 0; at < CT_COUNT(life->numbers); at++)
        life->numbers[at] = strtoll(rest, &rest, 10);
    life->facts = json_loads(columns[1], JSON_ALLOW_NUL, NULL);
    return CT_OK;
}

static void write_life(const ct_lives *lives, const ct_life *life)
{
    CT_SCOPED_TEXT numbers = {0};
    for (size_t at = 0; at < CT_COUNT(life->numbers); at++)
        ct_text_printf(&numbers, "%lld ", (long long)life->numbers[at]);
    CT_SCOPED char *facts = json_dumps(life->facts, JSON_COMPACT);
    ct_db_number id = ct_db_number_of(life->id);
    ct_scratch_query(lives->scratch,
                     (ct_query){.sql = "REPLACE INTO lives VALUES ($1, $2, $3)",
                                .parameters = CT_PARAMETERS(id.text, numbers.data, facts)});
}

ct_life *ct_lives_at(ct_lives *lives, int64_t id)
{
    ct_life *life = ct_map_get(&lives->by_id, &id, sizeof id);
    if (life || !id)
        return life;
    life = new_life(lives, id);
    ct_db_number number = ct_db_number_of(id);
    ct_scratch_query(lives->scratch, (ct_query){"SELECT numbers, facts FROM lives WHERE id = $1",
                                                CT_PARAMETERS(number.text), read_life, life});
    return life;
}

static ct_status read_id(void *id, const char *const *columns, ct_error *error)
{
    (void)error;
    *(int64_t *)id = strtoll(columns[0], NULL, 10);
    return CT_OK;
}

ct_life *ct_lives_with_key(ct_lives *lives, const char *key)
{
    int64_t id = 0;
    ct_scratch_query(lives->scratch, (ct_query){"SELECT life FROM keys WHERE key = $1",
                                                CT_PARAMETERS(key), read_id, &id});
    return ct_lives_at(lives, id);
}

ct_life *ct_lives_add(ct_lives *lives, const char *key)
{
    const ct_life *twin = ct_lives_with_key(lives, key);
    ct_life *life = new_life(lives, ++lives->count);
    life->twin = twin ? twin->id : 0;
    life->facts = json_object();
    ct_db_number id = ct_db_number_of(life->id);
    ct_scratch_query(lives->scratch, (ct_query){.sql = "REPLACE INTO keys VALUES ($1, $2)",
                                                .parameters = CT_PARAMETERS(key, id.text)});
    return life;
}

static void free_life(ct_life *life)
{
    json_decref(life->facts);
    ct_free(life);
}

void ct_lives_shelve(ct_lives *lives)
{
    if (lives->in_memory.count < 2 * lives->pinned + MOST_IN_MEMORY)
        return;
    CT_SCOPED_LIST all = lives->in_memory;
    ct_map_drop(&lives->by_id);
    lives->by_id = (ct_map){0};
    lives->in_memory = (ct_list){0};
    CT_EACH (ct_life, life, &all) {
        if (life->pinned) {
            hold(lives, life);
            continue;
        }
        if (!lives->frozen)
            write_life(lives, life);
        free_life(life);
    }
    lives->pinned = lives->in_memory.count;
}

void ct_lives_freeze(ct_lives *lives)
{
    CT_EACH (const ct_life, life, &lives->in_memory)
        write_life(lives, life);
    lives->frozen = true;
}

void ct_lives_drop(ct_lives *lives)
{
    CT_EACH (ct_life, life, &lives->in_memory)
        free_life(life);
    ct_list_drop(&lives->in_memory);
    ct_list_drop(&lives->notable);
    ct_map_drop(&lives->by_id);
    json_decref(lives->work);
}
