/* jansson decides whether the text is JSON; it keeps no positions, so a second walk over the
 * accepted text finds where each value stands. */
#include <credturn/document.h>

#include <stdlib.h>
#include <string.h>

/* Every variable repeats the keys above it, so their length bounds the memory. */
enum { NAME_LIMIT = 1024 };

typedef struct {
    size_t start, size; /* in the text; a string's quotes are left out */
    bool is_string;
} leaf;

struct ct_document {
    ct_text text;
    size_t first_index; /* of its first variable in the caller's list */
    leaf *leaves;
    size_t count, capacity;
};

typedef struct {
    ct_document *document;
    const char *root;
    ct_variables *found;
    ct_text name;
} walk;

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static const char *skip_string(const char *at)
{
    for (at++; *at != '"'; at++)
        if (*at == '\\')
            at++;
    return at + 1;
}

static const char *skip_value(const char *at)
{
    if (*at == '"')
        return skip_string(at);
    if (*at != '{' && *at != '[')
        return at + strcspn(at, ",]} \t\r\n");
    size_t depth = 0;
    do {
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at = *at == '"' ? skip_string(at) : at + 1;
    } while (depth > 0);
    return at;
}

/* From the end of a key or a value to the next value or key, or to the closing bracket. */
static const char *skip_separator(const char *at)
{
    at = skip_space(at);
    return *at == ',' || *at == ':' ? skip_space(at + 1) : at;
}

/* Adds the decoded string that starts at `at`, and returns its end. */
static const char *decode_string(const char *at, ct_text *decoded)
{
    const char *end = skip_string(at);
    size_t size = (size_t)(end - at);
    if (!memchr(at, '\\', size)) {
        ct_text_add(decoded, at + 1, size - 2);
        return end;
    }
    json_t *string = json_loadb(at, size, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    ct_text_add(decoded, json_string_value(string), json_string_length(string));
    json_decref(string);
    return end;
}

static const char *find_member(const char *object, const char *key)
{
    const char *found = NULL;
    for (const char *at = skip_space(object + 1); *at != '}';) {
        CT_SCOPED_TEXT name = {0};
        at = skip_separator(decode_string(at, &name));
        if (strcmp(ct_text_string(&name), key) == 0)
            found = at;
        at = skip_separator(skip_value(at));
    }
    return found;
}

static const char *add_leaf(walk *state, const char *at)
{
    const char *end = skip_value(at);
    if (*at == 'n')
        return end;

    bool is_string = *at == '"';
    CT_SCOPED_TEXT value = {0};
    if (is_string)
        decode_string(at, &value);
    else
        ct_text_add(&value, at, (size_t)(end - at));
    ct_variables_add(state->found, ct_text_string(&state->name), ct_text_string(&value),
                     value.size);

    ct_document *document = state->document;
    if (document->count == document->capacity) {
        document->capacity = document->capacity * 2 + 16;
        document->leaves = ct_resize(document->leaves, document->capacity, sizeof(leaf));
    }
    size_t quote = is_string ? 1 : 0;
    document->leaves[document->count++] = (leaf){(size_t)(at - document->text.data) + quote,
                                                 (size_t)(end - at) - 2 * quote, is_string};
    return end;
}

/* Returns the end of the value, or NULL when a name grows too long. */
static const char *add_value(walk *state, const char *at)
{
    if (*at != '{' && *at != '[')
        return add_leaf(state, at);

    bool is_root = at == state->root, is_object = *at == '{';
    size_t parent_size = state->name.size, position = 0;
    for (at = skip_space(at + 1); *at != '}' && *at != ']'; at = skip_separator(at)) {
        if (!is_root)
            ct_text_putc(&state->name, '.');
        if (is_object)
            at = skip_separator(decode_string(at, &state->name));
        else
            ct_text_printf(&state->name, "%zu", position++);
        if (state->name.size > NAME_LIMIT || !(at = add_value(state, at)))
            return NULL;
        state->name.size = parent_size;
        ct_text_puts(&state->name, "");
    }
    return at + 1;
}

static ct_status check_syntax(const ct_text *text, ct_error *error)
{
    json_error_t problem;
    json_t *value =
        json_loadb(ct_text_string(text), text->size,
                   JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    if (!value) /* jansson's own message quotes the input */
        return ct_fail(error, CT_INVALID, "it is not valid JSON (line %d)", problem.line);
    json_decref(value);
    /* jansson lets a NUL pass after a number or a word, and the walk would stop there. */
    if (memchr(text->data, '\0', text->size))
        return ct_fail(error, CT_INVALID, "it is not valid JSON (it holds a NUL byte)");
    return CT_OK;
}

ct_status ct_document_read(const char *text, size_t size, const char *const *within,
                           ct_variables *variables, ct_document **document, ct_error *error)
{
    CT_SCOPED_TEXT whole = {0};
    ct_text_add(&whole, text, size);
    if (check_syntax(&whole, error) != CT_OK)
        return error->status;

    const char *object = skip_space(whole.data);
    for (size_t i = 0; within && within[i] && object && *object == '{'; i++)
        object = find_member(object, within[i]);
    if (!object || *object != '{')
        return ct_fail(error, CT_INVALID, "it is not a JSON object of names and values");

    CT_SCOPED_DOCUMENT result = ct_alloc(1, sizeof *result);
    if (within)
        ct_text_add(&result->text, object, (size_t)(skip_value(object) - object));
    else
        ct_text_add(&result->text, text, size);

    CT_SCOPED_VARIABLES found = ct_variables_new();
    walk state = {result, skip_space(result->text.data), found, {0}};
    bool complete = add_value(&state, state.root) != NULL;
    ct_text_drop(&state.name);
    if (!complete)
        return ct_fail(error, CT_INVALID, "its keys make a name of over %d bytes", NAME_LIMIT);

    result->first_index = ct_variables_count(variables);
    for (size_t i = 0; i < result->count; i++) {
        const ct_variable *variable = ct_variables_at(found, i);
        ct_variables_add(variables, variable->name, ct_secret_expose(variable->value),
                         ct_secret_size(variable->value));
    }
    *document = result;
    result = NULL;
    return CT_OK;
}

void ct_document_drop(ct_document **slot)
{
    if (*slot) {
        ct_text_drop(&(*slot)->text);
        ct_free((*slot)->leaves);
        ct_free(*slot);
    }
    *slot = NULL;
}

bool ct_document_equal(const ct_document *a, const ct_document *b)
{
    if (a->text.size == b->text.size && memcmp(a->text.data, b->text.data, a->text.size) == 0)
        return true;
    /* A number that jansson cannot hold fails to load, which errs towards "different". */
    json_t *first = json_loadb(a->text.data, a->text.size, JSON_ALLOW_NUL, NULL);
    json_t *second = json_loadb(b->text.data, b->text.size, JSON_ALLOW_NUL, NULL);
    bool equal = json_equal(first, second);
    json_decref(first);
    json_decref(second);
    return equal;
}

/* A place inside one string: how far into the text, and how many decoded bytes lie before it. */
typedef struct {
    const leaf *string;
    size_t raw, decoded;
} cursor;

/* False if `offset` falls inside an escape or a character. */
static bool advance(cursor *place, const char *text, size_t offset)
{
    while (place->decoded < offset && place->raw < place->string->start + place->string->size) {
        const char *at = text + place->raw;
        if (at[0] != '\\' || at[1] != 'u') {
            place->raw += at[0] == '\\' ? 2 : 1;
            place->decoded++;
            continue;
        }
        long unit = strtol((char[]){at[2], at[3], at[4], at[5], '\0'}, NULL, 16);
        bool is_pair = unit >= 0xd800 && unit < 0xdc00;
        place->raw += is_pair ? 12 : 6;
        place->decoded += is_pair ? 4 : unit < 0x80 ? 1 : unit < 0x800 ? 2 : 3;
    }
    return place->decoded == offset && (text[place->raw] & 0xc0) != 0x80;
}

/* Finds an edit's bytes in the text: from *start to place->raw. Returns a refusal, or NULL.
 * The cursor carries over between the sorted edits, so a long string is walked once. */
static const char *locate(const ct_document *document, const ct_edit *edit, cursor *place,
                          size_t *start)
{
    size_t index = edit->variable->index - document->first_index;
    if (index >= document->count || !document->leaves[index].is_string)
        return "the value is not a JSON string";
    const leaf *string = &document->leaves[index];
    if (place->string != string || place->decoded > edit->offset)
        *place = (cursor){string, string->start, 0};

    bool aligned = advance(place, document->text.data, edit->offset);
    *start = place->raw;
    if (!aligned || !advance(place, document->text.data, edit->offset + edit->size))
        return "the secret starts or ends inside a character";
    return NULL;
}

/* Adds the replacement as it is written between JSON's quotes. Returns a refusal, or NULL. */
static const char *spell(const ct_edit *edit, ct_text *text)
{
    if (edit->verbatim) {
        ct_text_add(text, ct_secret_expose(edit->verbatim), ct_secret_size(edit->verbatim));
        return NULL;
    }
    json_t *string =
        json_stringn(ct_secret_expose(edit->replacement), ct_secret_size(edit->replacement));
    if (!string)
        return "JSON cannot hold a value that is not UTF-8";
    CT_SCOPED_TEXT quoted = {0};
    ct_text_add_json(&quoted, string);
    json_decref(string);
    ct_text_add(text, quoted.data + 1, quoted.size - 2);
    return NULL;
}

void ct_document_prepare(const ct_document *document, ct_edit *edits, size_t count)
{
    cursor place = {0};
    for (size_t i = 0; i < count; i++) {
        ct_edit *edit = &edits[i];
        size_t start = 0;
        CT_SCOPED_TEXT unused = {0};
        edit->refusal = locate(document, edit, &place, &start);
        if (!edit->refusal)
            edit->refusal = spell(edit, &unused);
        /* Every escape is longer than what it stands for. */
        if (!edit->refusal && place.raw - start != edit->size)
            edit->spelling = ct_secret_new(document->text.data + start, place.raw - start);
    }
}

ct_status ct_document_rewrite(const ct_document *document, const ct_edit *edits, size_t count,
                              ct_text *text, ct_error *error)
{
    CT_SCOPED_TEXT result = {0};
    cursor place = {0};
    size_t copied = 0;
    for (size_t i = 0; i < count; i++) {
        const ct_edit *edit = &edits[i];
        size_t start = 0;
        const char *refusal = locate(document, edit, &place, &start);
        if (!refusal) {
            ct_text_add(&result, document->text.data + copied, start - copied);
            refusal = spell(edit, &result);
        }
        if (refusal)
            return ct_fail(error, CT_FAILED, "cannot change %s: %s", edit->variable->name, refusal);
        copied = place.raw;
    }
    ct_text_add(&result, document->text.data + copied, document->text.size - copied);
    ct_text_add(text, result.data, result.size);
    return CT_OK;
}
