#include "core/util/util.h"

#include <curl/curl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void ct_out_of_memory(void)
{
    static const char message[] = "credturn: out of memory\n"
                                  "  next: if a rotation was under way, run `credturn resume`\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(1);
}

static size_t bytes_for(size_t count, size_t size)
{
    size_t total;
    if (__builtin_mul_overflow(count, size, &total))
        ct_out_of_memory();
    return total ? total : 1;
}

void *ct_alloc(size_t count, size_t size)
{
    void *block = calloc(1, bytes_for(count, size));
    if (!block)
        ct_out_of_memory();
    return block;
}

/* Returns `block` such that the compiler no longer knows its size. With -flto it would know what
 * was asked of malloc, and FORTIFY would abort at the use of all that malloc gave. */
static void *whole(void *block)
{
    __asm__("" : "+r"(block));
    return block;
}

void *ct_resize(void *block, size_t count, size_t size)
{
    size_t wanted = bytes_for(count, size);
    void *moved = malloc(wanted);
    if (!moved)
        ct_out_of_memory();
    if (block) {
        size_t had = malloc_usable_size(block);
        memcpy(moved, whole(block), had < wanted ? had : wanted);
        ct_free(block);
    }
    return moved;
}

void ct_free(void *block)
{
    if (!block)
        return;
    explicit_bzero(whole(block), malloc_usable_size(block));
    free(block);
}

char *ct_strndup(const char *bytes, size_t size)
{
    char *copy = ct_alloc(size + 1, 1);
    if (size)
        memcpy(copy, bytes, size);
    return copy;
}

char *ct_strdup(const char *text)
{
    return text ? ct_strndup(text, strlen(text)) : NULL;
}

static void *allocate(size_t size)
{
    return ct_resize(NULL, size, 1);
}

static void *reallocate(void *block, size_t size)
{
    return ct_resize(block, size, 1);
}

static void start_curl(void)
{
    if (curl_global_init_mem(CURL_GLOBAL_DEFAULT, allocate, ct_free, reallocate, ct_strdup,
                             ct_alloc) != CURLE_OK)
        ct_out_of_memory();
}

void ct_curl_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
}
