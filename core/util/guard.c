/* The secrets that this process knows of, so that one echoed by a service can be cut out. */
#include "core/util/util.h"

#include <pthread.h>

/* A shorter value may be an ordinary word, such as "postgres". Cutting it out of a message would
 * tell the reader what the secret is. */
enum { SHORTEST_SCRUBBED = 12 };

static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
static ct_needles guarded;
static ct_map known;

void ct_secret_guard(const ct_secret *secret)
{
    if (!secret || ct_secret_size(secret) < SHORTEST_SCRUBBED)
        return;
    const char *bytes = ct_secret_expose(secret);
    pthread_rwlock_wrlock(&lock);
    void **slot = ct_map_slot(&known, bytes, ct_secret_size(secret));
    if (!*slot) {
        *slot = &known;
        ct_needles_add(&guarded, bytes, ct_secret_size(secret), NULL);
    }
    pthread_rwlock_unlock(&lock);
}

void ct_guard_clear(void)
{
    pthread_rwlock_wrlock(&lock);
    ct_needles_drop(&guarded);
    ct_map_drop(&known);
    pthread_rwlock_unlock(&lock);
}

typedef struct {
    size_t size;
    bool *hidden; /* one for each byte, made at the first hit */
} marks;

static void mark(void *context, void *owner, size_t offset, size_t size)
{
    (void)owner;
    marks *found = context;
    if (!found->hidden)
        found->hidden = ct_alloc(found->size, sizeof *found->hidden);
    for (size_t i = 0; i < size; i++)
        found->hidden[offset + i] = true;
}

static bool *find_guarded(const char *bytes, size_t size)
{
    marks found = {.size = size};
    pthread_rwlock_rdlock(&lock);
    ct_needles_search(&guarded, bytes, size, mark, &found);
    pthread_rwlock_unlock(&lock);
    return found.hidden;
}

void ct_text_add_scrubbed(ct_text *text, const char *bytes, size_t size)
{
    CT_SCOPED bool *hidden = find_guarded(bytes, size);
    if (!hidden) {
        ct_text_add(text, bytes, size);
        return;
    }
    for (size_t i = 0; i < size; i++) {
        if (!hidden[i])
            ct_text_putc(text, bytes[i]);
        else if (i == 0 || !hidden[i - 1])
            ct_text_puts(text, "[secret]");
    }
}

bool ct_holds_guarded(const char *bytes, size_t size)
{
    CT_SCOPED bool *hidden = find_guarded(bytes, size);
    return hidden != NULL;
}

char *ct_vformat_scrubbed(const char *format, va_list arguments)
{
    CT_SCOPED_TEXT raw = {0};
    ct_text_vprintf(&raw, format, arguments);
    ct_text clean = {0};
    ct_text_add_scrubbed(&clean, raw.data, raw.size);
    return ct_text_take(&clean);
}
