"""Whatever else a file holds, a rotation changes only the secret, as its own library reads it."""

import io
import json
import random
import re
import tomllib

import pytest
import yaml
from dotenv import dotenv_values
from services.common import SHARED

KEY = "OPENAI_API_KEY"
FILES_PER_SEED = 25
ATOMS = [*"abXY09 \t\n#$'\"\\=:;,-%{}[]&*!|>é€😀", "${V0}", "${V1:-d}", "$V2", "\\n", " #", "''"]


def noise(rng):
    return "".join(rng.choices(ATOMS, k=rng.randrange(8)))


def dotenv_line(rng, name, value):
    quote = rng.choice(["", "'", '"'])
    if quote:
        value = value.replace("\\", "\\\\").replace(quote, "\\" + quote)
    else:
        value = value.replace("\n", "").lstrip("'\" \t")
    start, sign = rng.choice(["", "export ", "  "]), rng.choice(["=", " = "])
    return f"{start}{name}{sign}{quote}{value}{quote}{rng.choice(['', ' ', ' # note'])}"


def dotenv_text(rng, key):
    lines = [dotenv_line(rng, f"V{rng.randrange(4)}", noise(rng)) for _ in range(8)]
    lines += ["", "# " + noise(rng).replace("\n", "")]
    lines += [dotenv_line(rng, name, key) for name in rng.choices([KEY, "LLM_KEY"], k=2)]
    rng.shuffle(lines)
    return rng.choice(["", "\ufeff"]) + "\n".join(lines) + rng.choice(["", "\n"])


def tree(rng, key, depth=3):
    """Nested data that holds the key at least once."""
    if depth == 0:
        return key
    items = [noise(rng), noise(rng), rng.randrange(9999), True, tree(rng, key, depth - 1)]
    rng.shuffle(items)
    if depth < 3 and rng.random() < 0.3:
        return items
    return {f"{noise(rng)}{n}": item for n, item in enumerate(items)}


def json_text(rng, key):
    indent = rng.choice([None, 2, "\t"])
    return json.dumps(tree(rng, key), indent=indent, ensure_ascii=rng.random() < 0.5)


def yaml_text(rng, key):
    shared = tree(rng, key)
    return yaml.safe_dump(
        {"first": shared, "again": shared},
        default_style=rng.choice([None, "'", '"', "|", ">"]),
        default_flow_style=rng.choice([None, True, False]),
        allow_unicode=rng.random() < 0.5,
        width=rng.choice([10, 80]),
    )


def toml_value(rng, value):
    if isinstance(value, dict):
        return "{" + ", ".join(toml_pair(rng, *pair) for pair in value.items()) + "}"
    if isinstance(value, list):
        return "[ # note\n" + ",\n".join(toml_value(rng, item) for item in value) + "]"
    if isinstance(value, str) and "'''" not in value and rng.random() < 0.5:
        return f"'''\n{value}'''"
    return json.dumps(value, ensure_ascii=False)


def toml_pair(rng, name, value):
    return f"{json.dumps(name, ensure_ascii=False)} = {toml_value(rng, value)}"


def toml_text(rng, key):
    pairs = [toml_pair(rng, *pair) for pair in tree(rng, key).items()]
    return "\n".join([*pairs[:2], rng.choice(["[a.b]", "[[a]]"]), *pairs[2:]])


def read_dotenv(text):
    return dotenv_values(stream=io.StringIO(text.removeprefix("\ufeff"), newline=None))


LANGUAGES = {
    "env": (dotenv_text, read_dotenv),
    "json": (json_text, json.loads),
    "yaml": (yaml_text, yaml.safe_load),
    "toml": (toml_text, tomllib.loads),
}


def assert_only_the_key_changes(cli, openai, key, texts, load):
    """Rotate `key` in all of `texts`, by file name, and in the application's own file."""
    for name, text in texts.items():
        (cli.folder / name).write_bytes(text.encode())
    stores = [{"type": "file", "path": str(cli.folder / name), "reload": "none"} for name in texts]
    cli.deploy({KEY: key})
    cli.leak({KEY: key})
    cli.configure([openai], [cli.dotenv(reload="none"), *stores])

    cli.rotate(expect=0)

    fresh = cli.deployed()[KEY]
    assert openai.accepts(fresh) and not openai.accepts(key)
    for name, text in texts.items():
        now = (cli.folder / name).read_bytes().decode()
        assert now == text.replace(key, fresh), name
        assert fresh in repr(load(now)), name
        assert repr(load(now)) == repr(load(text)).replace(key, fresh), name


@pytest.mark.parametrize("seed", [pytest.param(1, marks=pytest.mark.sanitized), 2, 3])
@pytest.mark.parametrize("suffix", LANGUAGES)
def test_a_rewrite_changes_no_other_value(cli, openai, suffix, seed):
    rng = random.Random(seed)
    generate, load = LANGUAGES[suffix]
    key = openai.create()[KEY]
    texts = {
        f"{n}.{suffix}": generate(rng, key).replace("\n", rng.choice(["\n", "\r\n"]))
        for n in range(FILES_PER_SEED)
    }
    assert_only_the_key_changes(cli, openai, key, texts, load)


def test_public_env_files_rewrite_with_only_the_secret_changed(cli, openai):
    samples = sorted((SHARED / "samples/public-env").glob("*.example"))
    if not samples:
        pytest.skip("the shared samples are not here")
    key = openai.create()[KEY]
    texts = {}
    for sample in samples:
        text = sample.read_bytes().decode()
        entries = list(
            re.finditer(r"""(?m)^(?:# ?)?\w+( ?= ?["']?)[^"'\s]*(?=["']?( +#.*)?$)""", text)
        )
        # The key takes the place of a value at the start, in the middle and at the end of the file.
        for n, entry in enumerate([entries[0], entries[len(entries) // 2], entries[-1]]):
            start = text[: entry.start()] + "A_KEY" + entry[1]
            texts[f"{sample.stem}.{n}.env"] = start + key + text[entry.end() :]
    assert_only_the_key_changes(cli, openai, key, texts, read_dotenv)
