/* A YAML or JSON text as a tree that remembers its lines. */
#ifndef CORE_CONFIG_TREE_H
#define CORE_CONFIG_TREE_H

#include "core/util/util.h"

enum { CT_CONFIG_SIZE_LIMIT = 4 << 20, CT_CONFIG_DEPTH_LIMIT = 32 };

typedef enum { CT_NODE_EMPTY, CT_NODE_SCALAR, CT_NODE_LIST, CT_NODE_MAP } ct_node_kind;

/* An alias shares the node that it names, so the tree's size is bounded by `weight`. */
typedef struct {
    ct_node_kind kind;
    size_t line;
    char *text;       /* never NULL; empty unless a scalar */
    bool quoted;      /* so it is text, whatever it spells */
    bool folded;      /* it has no quotes, and runs over several lines */
    ct_list keys;     /* of a map: distinct scalars */
    ct_list children; /* items of a list, or the values of those keys */
    size_t weight, height;
} ct_node;

typedef struct {
    const ct_node *root;
    ct_list nodes;
} ct_tree;

/* `file` is for messages, which quote no value. Drop the tree even after a failure. */
ct_status ct_tree_parse(const char *file, const char *bytes, size_t size, ct_tree *tree,
                        ct_error *error);
void ct_tree_drop(ct_tree *tree);

/* The value of `key` in a map, or NULL. */
const ct_node *ct_node_get(const ct_node *map, const char *key);

#endif
