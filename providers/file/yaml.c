/* YAML, through libyaml. An alias is a reference, so a secret is changed at its anchor. */
#include "erb.h"
#include "formats.h"
#include "scan.h"
#include "yaml_scalar.h"

#include <string.h>

/* libyaml looks for an anchor by walking a list. */
enum { ANCHOR_AND_ALIAS_LIMIT = 10000 };

typedef struct {
    document *doc;
    char *parsed;      /* the text that libyaml is given */
    uint32_t *offsets; /* libyaml counts characters: the offset of each, and of the end */
    size_t characters;
    yaml_document_t tree;
    struct {
        uint32_t whole, assigned;
    } * first; /* for each scalar node, 1 + the last value where it first stood */
    ct_text name;
} walker;

static void walk(walker *w, int id, unsigned depth);

static void index_characters(walker *w)
{
    const document *doc = w->doc;
    w->offsets = ct_alloc(doc->size + 1, sizeof *w->offsets);
    for (size_t at = doc->start; at < doc->size; at++)
        if ((w->parsed[at] & 0xC0) != 0x80)
            w->offsets[w->characters++] = (uint32_t)at;
    w->offsets[w->characters] = (uint32_t)doc->size;
}

static size_t offset_of(const walker *w, yaml_mark_t mark)
{
    return w->offsets[mark.index < w->characters ? mark.index : w->characters];
}

static void start_parser(const walker *w, yaml_parser_t *parser)
{
    document *doc = w->doc;
    if (!yaml_parser_initialize(parser)) {
        doc_fail(doc, SIZE_MAX, "out of memory");
        return;
    }
    yaml_parser_set_encoding(parser, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(parser, (const unsigned char *)w->parsed + doc->start,
                                 doc->size - doc->start);
}

/* Reports the parser's fault, if any, and frees it. libyaml takes no allocator of ours, so wipe
 * what can be reached. */
static void end_parser(const walker *w, yaml_parser_t *parser)
{
    if (parser->error == YAML_READER_ERROR)
        doc_fail(w->doc, w->doc->start + parser->problem_offset, parser->problem);
    else if (parser->error != YAML_NO_ERROR)
        doc_fail(w->doc, offset_of(w, parser->problem_mark),
                 parser->problem ? parser->problem : "out of memory");
    if (parser->buffer.start) {
        explicit_bzero(parser->buffer.start, (size_t)(parser->buffer.end - parser->buffer.start));
        explicit_bzero(parser->raw_buffer.start,
                       (size_t)(parser->raw_buffer.end - parser->raw_buffer.start));
    }
    yaml_parser_delete(parser);
}

static void remark_on_comments(document *doc, size_t at, size_t to)
{
    const char *hash;
    while (at < to && (hash = memchr(doc->text + at, '#', to - at)))
        at = scan_comment(doc, (size_t)(hash - doc->text));
}

static bool names_an_anchor(const yaml_event_t *event)
{
    return event->type == YAML_ALIAS_EVENT ||
           (event->type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
           (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
           (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
}

/* Enforces the limits before libyaml builds a tree, and finds the comments, which are the # signs
 * outside scalars. */
static void check_events(walker *w)
{
    document *doc = w->doc;
    yaml_parser_t parser;
    yaml_event_t event;
    size_t depth = 0, anchors = 0, seen = doc->start;
    start_parser(w, &parser);
    for (bool more = true;
         more && doc_spend(doc, sizeof(yaml_node_t)) && yaml_parser_parse(&parser, &event);) {
        size_t at = offset_of(w, event.start_mark);
        depth += event.type == YAML_SEQUENCE_START_EVENT || event.type == YAML_MAPPING_START_EVENT;
        depth -= event.type == YAML_SEQUENCE_END_EVENT || event.type == YAML_MAPPING_END_EVENT;
        if (depth > DOC_DEPTH_LIMIT)
            doc_fail(doc, at, "it is nested more than 64 deep");
        if (names_an_anchor(&event) && ++anchors > ANCHOR_AND_ALIAS_LIMIT)
            doc_fail(doc, at, "it has more than 10,000 anchors and aliases");
        if (event.type == YAML_SCALAR_EVENT && event.data.scalar.length > 0) {
            file_scalar scalar = {
                .from = at, .to = offset_of(w, event.end_mark), .style = event.data.scalar.style};
            file_scalar_narrow(doc, &scalar);
            remark_on_comments(doc, seen, scalar.from);
            seen = scalar.to;
            explicit_bzero(event.data.scalar.value, event.data.scalar.length);
        }
        more = event.type != YAML_STREAM_END_EVENT;
        yaml_event_delete(&event);
    }
    end_parser(w, &parser);
    remark_on_comments(doc, seen, doc->size);
}

static const char *text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : "?";
}

/* Returns the size of NAME in an item "NAME=value", as Compose lists its variables; or 0. Outside
 * `environment`, as under an anchor, the name must look like a variable's. */
static size_t assigned_name(const yaml_node_t *node, bool in_environment)
{
    const char *text = text_of(node);
    size_t size = strspn(text, in_environment ? SCAN_WORD : SCAN_UPPER SCAN_DIGITS "_");
    return text[size] == '=' && (in_environment || memchr(text, '_', size)) ? size : 0;
}

static void build_scalar(document *doc, const void *scalar, size_t reading)
{
    file_scalar_build(doc, scalar, reading);
}

static void build_alias(document *doc, const void *anchor, size_t reading)
{
    doc_refer(doc, doc->values[*(const uint32_t *)anchor].readings[reading]);
}

static void add_entry(walker *w, const yaml_node_t *node, doc_build *build, const void *context)
{
    const char *name = w->name.size ? w->name.data : "value";
    if (strstr(text_of(node), "$$")) {
        doc_finish_readings(w->doc, name, YAML_READINGS, build, context);
    } else {
        build(w->doc, context, YAML_AS_WRITTEN);
        doc_finish(w->doc, name);
    }
}

static void add_scalar(walker *w, int id, size_t skip)
{
    document *doc = w->doc;
    const yaml_node_t *node = yaml_document_get_node(&w->tree, id);
    uint32_t *first = skip ? &w->first[id].assigned : &w->first[id].whole;
    if (*first) {
        add_entry(w, node, build_alias, &(uint32_t){*first - 1});
    } else {
        file_scalar scalar = {offset_of(w, node->start_mark),  offset_of(w, node->end_mark),
                              node->data.scalar.style,         text_of(node) + skip,
                              node->data.scalar.length - skip, w->parsed};
        file_scalar_narrow(doc, &scalar);
        if (skip) /* a block starts with a line end and indentation */
            scalar.from = scan_over(doc, scalar.from, " \r\n") + skip;
        add_entry(w, node, build_scalar, &scalar);
        *first = doc->value_count;
    }
}

static void walk_sequence(walker *w, const yaml_node_t *node, unsigned depth)
{
    size_t name_size = w->name.size, index = 0;
    const char *dot = strrchr(ct_text_string(&w->name), '.');
    bool in_environment = strcmp(dot ? dot + 1 : ct_text_string(&w->name), "environment") == 0;
    for (const yaml_node_item_t *item = node->data.sequence.items.start;
         item < node->data.sequence.items.top && !w->doc->fault; item++, index++) {
        const yaml_node_t *child = yaml_document_get_node(&w->tree, *item);
        size_t assigned = assigned_name(child, in_environment);
        if (assigned) {
            name_push(&w->name, text_of(child), assigned);
            add_scalar(w, *item, assigned + 1);
        } else {
            name_push_index(&w->name, index);
            walk(w, *item, depth + 1);
        }
        name_cut(&w->name, name_size);
    }
}

static bool may_enter(walker *w, const yaml_node_t *node, unsigned depth)
{
    if (depth > DOC_DEPTH_LIMIT)
        doc_fail(w->doc, offset_of(w, node->start_mark), "its aliases nest more than 64 deep");
    return doc_spend(w->doc, sizeof *node + w->name.size);
}

static bool is_merge(const yaml_node_t *key)
{
    return strcmp(text_of(key), "<<") == 0 && key->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
}

static void walk_mapping(walker *w, const yaml_node_t *node, json_t *taken, bool merged,
                         unsigned depth);

static void merge(walker *w, int id, json_t *taken, unsigned depth)
{
    const yaml_node_t *node = yaml_document_get_node(&w->tree, id);
    if (!may_enter(w, node, depth))
        return;
    if (node->type == YAML_MAPPING_NODE)
        walk_mapping(w, node, taken, true, depth);
    if (node->type == YAML_SEQUENCE_NODE)
        for (const yaml_node_item_t *item = node->data.sequence.items.start;
             item < node->data.sequence.items.top && !w->doc->fault; item++)
            merge(w, *item, taken, depth + 1);
}

/* Reads a mapping's values. A mapping's own keys come first, since they hide those that it merges
 * with <<. */
static void walk_mapping(walker *w, const yaml_node_t *node, json_t *taken, bool merged,
                         unsigned depth)
{
    const yaml_node_pair_t *first = node->data.mapping.pairs.start;
    const yaml_node_pair_t *end = node->data.mapping.pairs.top;
    size_t name_size = w->name.size;
    for (const yaml_node_pair_t *pair = first; pair < end; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&w->tree, pair->key);
        const char *text = text_of(key);
        if (!doc_spend(w->doc, sizeof *pair + strlen(text)))
            return;
        if (is_merge(key) || (merged && json_object_get(taken, text)))
            continue;
        json_object_set_new_nocheck(taken, text, json_true());
        name_push(&w->name, text, strlen(text));
        walk(w, pair->value, depth + 1);
        name_cut(&w->name, name_size);
    }
    for (const yaml_node_pair_t *pair = first; pair < end; pair++)
        if (is_merge(yaml_document_get_node(&w->tree, pair->key)))
            merge(w, pair->value, taken, depth + 1);
}

static void walk(walker *w, int id, unsigned depth)
{
    const yaml_node_t *node = yaml_document_get_node(&w->tree, id);
    if (!may_enter(w, node, depth))
        return;
    if (node->type == YAML_SCALAR_NODE) {
        add_scalar(w, id, 0);
    } else if (node->type == YAML_SEQUENCE_NODE) {
        walk_sequence(w, node, depth);
    } else {
        json_t *taken = json_object();
        walk_mapping(w, node, taken, false, depth);
        json_decref(taken);
    }
}

static void drop_tree(yaml_document_t *tree)
{
    for (yaml_node_t *node = tree->nodes.start; node < tree->nodes.top; node++)
        if (node->type == YAML_SCALAR_NODE)
            explicit_bzero(node->data.scalar.value, node->data.scalar.length);
    yaml_document_delete(tree);
}

/* Reads each document. The second document's names start with "document2", so that logins of two do
 * not mix. */
static void walk_documents(walker *w)
{
    yaml_parser_t parser;
    start_parser(w, &parser);
    for (size_t number = 1, nodes = 1;
         nodes > 0 && !w->doc->fault && yaml_parser_load(&parser, &w->tree); number++) {
        nodes = (size_t)(w->tree.nodes.top - w->tree.nodes.start);
        w->first = ct_alloc(nodes + 1, sizeof *w->first);
        name_cut(&w->name, 0);
        if (number > 1)
            ct_text_printf(&w->name, "document%zu", number);
        if (nodes > 0)
            walk(w, 1, 0);
        ct_free(w->first);
        drop_tree(&w->tree);
    }
    end_parser(w, &parser);
}

void file_parse_yaml(document *doc)
{
    walker w = {.doc = doc};
    /* libyaml copies a directive's prefix into every node that uses it, without a limit. */
    if (scan_has(doc, doc->start, "%TAG") || strstr(doc->text, "\n%TAG") ||
        strstr(doc->text, "\r%TAG")) {
        doc_fail(doc, SIZE_MAX, "%TAG directives are not supported");
        return;
    }
    w.parsed = erb_hide(doc);
    index_characters(&w);
    check_events(&w);
    if (!doc->fault)
        walk_documents(&w);
    ct_text_drop(&w.name);
    ct_free(w.offsets);
    ct_free(w.parsed);
}
