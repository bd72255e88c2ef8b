#include "core/config/nearest.h"

#include <credturn/base.h>
#include <ctype.h>
#include <string.h>

enum { LONGEST_NAME = 40 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (strchr("-_", a) && strchr("-_", b));
}

/* Insertions, deletions, substitutions and swaps of neighbours each count one. */
static size_t edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {{0}};
    for (size_t i = 0; i <= a_size; i++)
        cost[i][0] = i;
    for (size_t j = 0; j <= b_size; j++)
        cost[0][j] = j;
    for (size_t i = 1; i <= a_size; i++) {
        for (size_t j = 1; j <= b_size; j++) {
            size_t best = least(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = least(best, cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) && alike(a[i - 2], b[j - 1]))
                best = least(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_size][b_size];
}

void ct_nearest_offer(ct_nearest *nearest, const char *name)
{
    size_t typed_size = strlen(nearest->typed);
    size_t size = strlen(name);
    if (typed_size > LONGEST_NAME || size > LONGEST_NAME)
        return;
    size_t distance = edit_distance(nearest->typed, typed_size, name, size);
    bool part = least(typed_size, size) >= 3 &&
                (strstr(name, nearest->typed) || strncmp(nearest->typed, name, size) == 0);
    if (distance > (size + 1) / 3 && !part)
        return;
    if (!nearest->name || distance < nearest->distance) {
        nearest->name = name;
        nearest->distance = distance;
    }
}

bool ct_is_quotable(const char *text)
{
    size_t size = 0;
    size_t humps = 0;
    for (; text[size]; size++) {
        unsigned char byte = (unsigned char)text[size];
        if (!isalpha(byte) && byte != '_' && byte != '-')
            return false;
        humps += size > 0 && isupper(byte) && islower((unsigned char)text[size - 1]);
    }
    return size > 0 && size <= 24 && humps <= 2 && strncmp(text, "sk-", 3) != 0;
}

bool ct_is_choice(const char *text, const char *choices)
{
    for (const char *at = choices;; at++) {
        size_t size = strcspn(at, "|");
        if (strlen(text) == size && strncmp(text, at, size) == 0)
            return true;
        at += size;
        if (!*at)
            return false;
    }
}

char *ct_choices_in_words(const char *choices)
{
    ct_text words = {0};
    const char *last = strrchr(choices, '|');
    for (const char *at = choices; *at; at++) {
        if (*at == '|')
            ct_text_puts(&words, at == last ? " or " : ", ");
        else
            ct_text_putc(&words, *at);
    }
    return ct_text_take(&words);
}
