/* On a terminal, wide cells wrap within their column. Elsewhere a row is one line, for grep. */
#include "cmd/program.h"

#include <string.h>

enum { GAP = 2, NARROWEST = 12, WIDEST = 64 };

typedef struct {
    cmd_style style;
    char *text;
    const char *rest; /* not printed yet */
} cell;

struct cmd_table {
    size_t columns;
    size_t *widths;
    ct_list cells;
};

cmd_table *cmd_table_new(const char *const *headings)
{
    cmd_table *table = ct_alloc(1, sizeof *table);
    while (headings[table->columns])
        table->columns++;
    table->widths = ct_alloc(table->columns, sizeof *table->widths);
    for (size_t i = 0; i < table->columns; i++)
        cmd_table_cell(table, CMD_BOLD, headings[i]);
    return table;
}

void cmd_table_cell(cmd_table *table, cmd_style style, const char *text)
{
    ct_text safe = {0};
    if (!text)
        text = "-";
    ct_text_add_printable(&safe, text, strlen(text));
    size_t width = cmd_text_width(ct_text_string(&safe), safe.size);
    size_t *column_width = &table->widths[table->cells.count % table->columns];
    if (*column_width < width)
        *column_width = width < WIDEST ? width : WIDEST;
    cell *added = ct_alloc(1, sizeof *added);
    added->style = style;
    added->rest = added->text = ct_text_take(&safe);
    ct_list_add(&table->cells, added);
}

static void narrow_to(cmd_table *table, size_t limit)
{
    for (;;) {
        size_t total = GAP * (table->columns - 1);
        size_t *widest = table->widths;
        for (size_t i = 0; i < table->columns; i++) {
            total += table->widths[i];
            if (table->widths[i] >= *widest)
                widest = &table->widths[i];
        }
        if (total <= limit || *widest <= NARROWEST)
            return;
        --*widest;
    }
}

/* Prints one line of the row that starts at cell `first`, and says whether it needs another. */
static bool print_line(const cmd_table *table, size_t first, bool wraps, FILE *to)
{
    bool more = false;
    size_t padding = 0;
    for (size_t i = 0; i < table->columns; i++) {
        cell *next = table->cells.items[first + i];
        size_t width = table->widths[i];
        size_t size = wraps ? cmd_text_fit(next->rest, width, true) : strlen(next->rest);
        size_t used = cmd_text_width(next->rest, size);
        if (size) {
            cmd_pad(to, padding);
            cmd_put(to, next->style, next->rest, size);
            padding = 0;
        }
        padding += (used < width ? width - used : 0) + GAP;
        next->rest += size + strspn(next->rest + size, " ");
        more = more || *next->rest;
    }
    cmd_put(to, CMD_PLAIN, "\n", 1);
    return more;
}

void cmd_table_print(cmd_table *table, FILE *to)
{
    while (table->cells.count % table->columns)
        cmd_table_cell(table, CMD_PLAIN, NULL);
    size_t limit = cmd_terminal_width(to);
    if (limit)
        narrow_to(table, limit);
    cmd_progress(NULL);
    for (size_t first = 0; first < table->cells.count;) {
        if (!print_line(table, first, limit > 0, to))
            first += table->columns;
    }
    CT_EACH (cell, done, &table->cells) {
        ct_free(done->text);
        ct_free(done);
    }
    ct_list_drop(&table->cells);
    ct_free(table->widths);
    ct_free(table);
}
