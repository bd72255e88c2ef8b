/* Lends the configuration's YAML reader to providers and stores. */
#include "core/config/nearest.h"
#include "core/config/tree.h"

#include <credturn/yaml.h>

static json_t *scalar_value(const ct_node *node)
{
    if (!node->quoted && ct_is_choice(node->text, "true|True|TRUE"))
        return json_true();
    if (!node->quoted && ct_is_choice(node->text, "false|False|FALSE"))
        return json_false();
    return ct_json_text(node->text);
}

static json_t *node_value(const ct_node *node)
{
    if (node->kind == CT_NODE_EMPTY)
        return json_null();
    if (node->kind == CT_NODE_SCALAR)
        return scalar_value(node);

    json_t *value = node->kind == CT_NODE_LIST ? json_array() : json_object();
    CT_EACH (const ct_node, child, &node->children) {
        if (node->kind == CT_NODE_LIST) {
            json_array_append_new(value, node_value(child));
        } else {
            const ct_node *key = node->keys.items[child_at];
            json_object_set_new(value, key->text, node_value(child));
        }
    }
    return value;
}

ct_status ct_yaml_read_file(const char *path, json_t **value, ct_error *error)
{
    CT_SCOPED_TEXT text = {0};
    ct_tree tree = {0};
    ct_status status = ct_file_read(path, CT_CONFIG_SIZE_LIMIT, &text, error);
    if (status == CT_OK)
        status = ct_tree_parse(path, ct_text_string(&text), text.size, &tree, error);
    if (status == CT_OK)
        *value = node_value(tree.root);
    ct_tree_drop(&tree);
    return status;
}
