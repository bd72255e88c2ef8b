/* jansson decides whether the text is JSON, and the lenient walk finds where each value stands. */
#include <credturn/document.h>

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

static bool is_object(const ct_text *text)
{
    const char *start = ct_text_string(text);
    return start[strspn(start, " \t\r\n")] == '{';
}

static ct_status walk(const ct_text *text, ct_document_visit *visit, void *context, ct_error *error)
{
    size_t at = 0;
    const char *fault = is_object(text) ? ct_document_walk(text->data, &at, visit, context)
                                        : "it is not a JSON object of names and values";
    return fault ? ct_fail(error, CT_INVALID, "%s", fault) : CT_OK;
}

typedef struct {
    const char *key;
    size_t from, to;
} member;

static const char *note_member(void *context, const ct_document_part *part)
{
    member *wanted = context;
    /* A string's range lacks its quotes, so its content could pass for an object. */
    if (part->depth == 1 && strcmp(ct_text_string(part->name), wanted->key) == 0)
        *wanted =
            (member){wanted->key, part->from, part->kind == CT_PART_GROUP ? part->to : part->from};
    return NULL;
}

/* Cuts an object's text down to its last member of that name, or to nothing. */
static ct_status narrow(ct_text *text, const char *key, ct_error *error)
{
    member found = {.key = key};
    if (walk(text, note_member, &found, error) != CT_OK)
        return error->status;
    ct_text inner = {0};
    ct_text_add(&inner, text->data + found.from, found.to - found.from);
    ct_text_drop(text);
    *text = inner;
    return CT_OK;
}

typedef struct {
    ct_document *document;
    ct_variables *found;
} listing;

static const char *add_leaf(void *context, const ct_document_part *part)
{
    const listing *list = context;
    ct_document *document = list->document;
    if (part->name->size > NAME_LIMIT)
        return "its keys make a name of over 1024 bytes";
    if (part->kind != CT_PART_STRING && part->kind != CT_PART_WORD)
        return NULL;

    leaf place = {part->from, part->to - part->from, part->kind == CT_PART_STRING};
    const char *name = ct_text_string(part->name);
    if (place.is_string)
        ct_variables_add(list->found, name, ct_text_string(part->string), part->string->size);
    else
        ct_variables_add(list->found, name, document->text.data + place.start, place.size);
    if (document->count == document->capacity) {
        document->capacity = document->capacity * 2 + 16;
        document->leaves = ct_resize(document->leaves, document->capacity, sizeof(leaf));
    }
    document->leaves[document->count++] = place;
    return NULL;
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
    CT_SCOPED_DOCUMENT result = ct_alloc(1, sizeof *result);
    ct_text_add(&result->text, text, size);
    if (check_syntax(&result->text, error) != CT_OK)
        return error->status;
    for (size_t i = 0; within && within[i]; i++)
        if (narrow(&result->text, within[i], error) != CT_OK)
            return error->status;
    CT_SCOPED_VARIABLES found = ct_variables_new();
    if (walk(&result->text, add_leaf, &(listing){result, found}, error) != CT_OK)
        return error->status;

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

/* Moves the cursor to `offset` in the decoded string. False if `offset` falls inside an escape or a
 * character. */
static bool advance(cursor *place, const char *text, size_t offset)
{
    while (place->decoded < offset && place->raw < place->string->start + place->string->size) {
        char bytes[4];
        size_t size = 1;
        const char *at = text + place->raw;
        place->raw += *at == '\\' ? ct_document_unescape(at, bytes, &size) : 1;
        place->decoded += size;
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
