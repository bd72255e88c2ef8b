#include "core/config/tree.h"

#include "core/config/nearest.h"

#include <string.h>
#include <yaml.h>

/* A node weighs one, and one more for each 16 bytes of text, as often as aliases repeat it. */
enum { WEIGHT_LIMIT = 400000 };

typedef struct {
    ct_node *node;
    char *anchor;
    ct_map keys;
} open_node;

typedef struct {
    const char *file;
    ct_tree *tree;
    ct_error *error;
    ct_map anchors;
    open_node open[CT_CONFIG_DEPTH_LIMIT];
    size_t depth, weight;
} builder;

static ct_status refuse(const builder *b, size_t line, const char *why)
{
    return ct_fail(b->error, CT_INVALID, "%s, line %zu: %s", b->file, line, why);
}

static ct_status refuse_depth(const builder *b, size_t line)
{
    refuse(b, line, "nested too deeply");
    return ct_hint(b->error, "the limit is %d levels", CT_CONFIG_DEPTH_LIMIT);
}

static ct_node *new_node(builder *b, ct_node_kind kind, size_t line, const char *text)
{
    ct_node *node = ct_alloc(1, sizeof *node);
    *node = (ct_node){
        .kind = kind, .line = line, .text = ct_strdup(text), .weight = 1 + strlen(text) / 16};
    ct_list_add(&b->tree->nodes, node);
    return node;
}

static ct_status weigh(builder *b, const ct_node *node, size_t line)
{
    b->weight += node->weight;
    if (b->weight > WEIGHT_LIMIT)
        return refuse(b, line, "too many values, counting those that aliases repeat");
    return CT_OK;
}

static ct_status add_key(builder *b, open_node *parent, ct_node *key, size_t line)
{
    if (key->kind != CT_NODE_SCALAR)
        return refuse(b, line, "a key must be a name");
    void **slot = ct_map_slot(&parent->keys, key->text, strlen(key->text));
    const ct_node *first = *slot;
    if (first) {
        CT_SCOPED char *name =
            ct_is_quotable(key->text) ? ct_format("\"%s\"", key->text) : ct_strdup("this key");
        ct_fail(b->error, CT_INVALID, "%s, line %zu: %s is given twice, first on line %zu", b->file,
                line, name, first->line);
        return ct_hint(b->error, "keep one of them");
    }
    *slot = key;
    ct_list_add(&parent->node->keys, key);
    return CT_OK;
}

static ct_status attach(builder *b, ct_node *node, const char *anchor, size_t line)
{
    if (anchor)
        *ct_map_slot(&b->anchors, anchor, strlen(anchor)) = node;
    if (b->depth + node->height > CT_CONFIG_DEPTH_LIMIT)
        return refuse_depth(b, line);
    if (b->depth == 0) {
        b->tree->root = node;
        return CT_OK;
    }
    open_node *top = &b->open[b->depth - 1];
    ct_node *parent = top->node;
    parent->weight += node->weight;
    if (parent->height <= node->height)
        parent->height = node->height + 1;
    if (parent->kind == CT_NODE_MAP && parent->keys.count == parent->children.count)
        return add_key(b, top, node, line);
    ct_list_add(&parent->children, node);
    return CT_OK;
}

static ct_status add_scalar(builder *b, const yaml_event_t *event, size_t line)
{
    const char *text = (const char *)event->data.scalar.value;
    if (strlen(text) != event->data.scalar.length)
        return refuse(b, line, "a value holds a NUL character");
    bool quoted = event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE || event->data.scalar.tag;
    bool empty = !quoted && ct_is_choice(text, "|~|null|Null|NULL");
    ct_node *node = new_node(b, empty ? CT_NODE_EMPTY : CT_NODE_SCALAR, line, empty ? "" : text);
    node->quoted = quoted;
    node->folded = !quoted && !empty && event->end_mark.line > event->start_mark.line;
    if (weigh(b, node, line))
        return CT_INVALID;
    return attach(b, node, (const char *)event->data.scalar.anchor, line);
}

static ct_status add_alias(builder *b, const char *anchor, size_t line)
{
    ct_node *node = ct_map_get(&b->anchors, anchor, strlen(anchor));
    if (!node) {
        refuse(b, line, "this alias names no finished anchor");
        return ct_hint(b->error, "put quotes around a value that starts with *");
    }
    return weigh(b, node, line) ? CT_INVALID : attach(b, node, NULL, line);
}

static ct_status begin(builder *b, ct_node_kind kind, const yaml_char_t *anchor, size_t line)
{
    if (b->depth == CT_CONFIG_DEPTH_LIMIT)
        return refuse_depth(b, line);
    ct_node *node = new_node(b, kind, line, "");
    b->open[b->depth++] = (open_node){.node = node, .anchor = ct_strdup((const char *)anchor)};
    return weigh(b, node, line);
}

static ct_status inherit(builder *b, open_node *map, const ct_node *from)
{
    if (from->kind != CT_NODE_MAP)
        return refuse(b, map->node->line, "<< takes a mapping, or a list of mappings");
    CT_EACH (ct_node, key, &from->keys) {
        void **slot = ct_map_slot(&map->keys, key->text, strlen(key->text));
        if (*slot)
            continue;
        *slot = key;
        ct_list_add(&map->node->keys, key);
        ct_list_add(&map->node->children, from->children.items[key_at]);
    }
    return CT_OK;
}

static void remove_at(ct_list *list, size_t index)
{
    list->count--;
    for (size_t i = index; i < list->count; i++)
        list->items[i] = list->items[i + 1];
}

/* Applies YAML's `<<: *anchor`, which supplies the keys that a map does not set itself. */
static ct_status merge(builder *b, open_node *map)
{
    const ct_node *from = NULL;
    CT_EACH (const ct_node, key, &map->node->keys) {
        if (!key->quoted && strcmp(key->text, "<<") == 0) {
            from = map->node->children.items[key_at];
            remove_at(&map->node->keys, key_at);
            remove_at(&map->node->children, key_at);
            break;
        }
    }
    if (!from)
        return CT_OK;
    if (from->kind != CT_NODE_LIST)
        return inherit(b, map, from);
    CT_EACH (const ct_node, item, &from->children) {
        if (inherit(b, map, item))
            return CT_INVALID;
    }
    return CT_OK;
}

static void forget(open_node *open)
{
    ct_free(open->anchor);
    ct_map_drop(&open->keys);
}

static ct_status end(builder *b, size_t line)
{
    if (b->depth == 0)
        return refuse(b, line, "this ends nothing that was begun");
    open_node *top = &b->open[--b->depth];
    ct_status status = merge(b, top);
    if (!status)
        status = attach(b, top->node, top->anchor, top->node->line);
    forget(top);
    return status;
}

static ct_status take_event(builder *b, const yaml_event_t *event)
{
    size_t line = event->start_mark.line + 1;
    switch (event->type) {
    case YAML_DOCUMENT_START_EVENT:
        return b->tree->root ? refuse(b, line, "a second document starts here") : CT_OK;
    case YAML_SCALAR_EVENT:
        return add_scalar(b, event, line);
    case YAML_ALIAS_EVENT:
        return add_alias(b, (const char *)event->data.alias.anchor, line);
    case YAML_SEQUENCE_START_EVENT:
        return begin(b, CT_NODE_LIST, event->data.sequence_start.anchor, line);
    case YAML_MAPPING_START_EVENT:
        return begin(b, CT_NODE_MAP, event->data.mapping_start.anchor, line);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return end(b, line);
    default:
        return CT_OK;
    }
}

static ct_status refuse_syntax(const builder *b, const yaml_parser_t *parser, const ct_text *text)
{
    if (parser->error == YAML_MEMORY_ERROR)
        ct_out_of_memory();
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        line = 1;
        for (size_t i = 0; i < parser->problem_offset && i < text->size; i++)
            line += text->data[i] == '\n';
    }
    /* libyaml's messages are constants, which quote nothing from the text. */
    ct_fail(b->error, CT_INVALID, "%s, line %zu: not valid YAML: %s", b->file, line,
            parser->problem ? parser->problem : "syntax error");
    if (parser->context && parser->context_mark.line + 1 != line)
        return ct_hint(b->error, "the mistake may be as early as line %zu",
                       parser->context_mark.line + 1);
    return ct_hint(b->error, "indent with spaces, and quote a value that holds : # * or brackets");
}

/* Copies a file so that libyaml can read it, even if it is JSON. JSON spells a character beyond
 * U+FFFF as two \u escapes, which YAML refuses. */
static void copy_as_yaml(ct_text *text, const char *bytes, size_t size)
{
    enum { PAIR = 12 };
    json_auto_t *json = memmem(bytes, size, "\\u", 2) ? json_loadb(bytes, size, 0, NULL) : NULL;
    if (!json) {
        ct_text_add(text, bytes, size);
        return;
    }
    for (size_t at = 0; at < size;) {
        const char *next = bytes + at;
        size_t step = *next == '\\' ? 2 : 1;
        if (step == 2 && next[1] == 'u' && strchr("dD", next[2]) && strchr("89abAB", next[3])) {
            CT_SCOPED char *quoted = ct_format("\"%.*s\"", PAIR, next);
            json_auto_t *character = json_loads(quoted, JSON_DECODE_ANY, NULL);
            ct_text_add(text, json_string_value(character), json_string_length(character));
            step = PAIR;
        } else {
            ct_text_add(text, next, step);
        }
        at += step;
    }
}

ct_status ct_tree_parse(const char *file, const char *bytes, size_t size, ct_tree *tree,
                        ct_error *error)
{
    CT_SCOPED_TEXT text = {0};
    copy_as_yaml(&text, bytes, size);
    yaml_parser_t parser;
    if (!yaml_parser_initialize(&parser))
        ct_out_of_memory();
    yaml_parser_set_input_string(&parser, (const unsigned char *)ct_text_string(&text), text.size);

    builder b = {.file = file, .tree = tree, .error = error};
    ct_status status = CT_OK;
    for (bool more = true; more && !status;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            status = refuse_syntax(&b, &parser, &text);
            break;
        }
        more = event.type != YAML_STREAM_END_EVENT;
        status = take_event(&b, &event);
        yaml_event_delete(&event);
    }
    if (!tree->root)
        tree->root = new_node(&b, CT_NODE_EMPTY, 1, "");
    while (b.depth)
        forget(&b.open[--b.depth]);
    ct_map_drop(&b.anchors);
    yaml_parser_delete(&parser);
    return status;
}

void ct_tree_drop(ct_tree *tree)
{
    CT_EACH (ct_node, node, &tree->nodes) {
        ct_free(node->text);
        ct_list_drop(&node->keys);
        ct_list_drop(&node->children);
        ct_free(node);
    }
    ct_list_drop(&tree->nodes);
    tree->root = NULL;
}

const ct_node *ct_node_get(const ct_node *map, const char *key)
{
    CT_EACH (const ct_node, name, &map->keys) {
        if (strcmp(name->text, key) == 0)
            return map->children.items[name_at];
    }
    return NULL;
}
