"""YAML and JSON text as people save it, read within stated limits."""

from __future__ import annotations

import json
import re
from types import GeneratorType
from typing import Any

from .._errors import InvalidInput

try:
    import yaml
except ImportError:
    pass  # the module reports missing libraries before anything is parsed

MAX_BYTES = 16 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 1_000_000  # these limits count aliases as expanded
_NOT_BLANK = re.compile(r"\S")
# Where a parser's message begins to quote the text. Its other quotations are of YAML's own punctuation.
_QUOTATION = re.compile(
    r"""(, but (found|got) .*| (character|handle|alias|anchor) ['"].*|'utf-8' codec.*)""", re.DOTALL
)
_HINTS = {
    "\t": "There is a tab near it: use spaces.",
    "\xa0": "There is a no-break space near it: use a plain one.",
    "```": "Remove the Markdown fence.",
    "{{": "If this is a Helm template, render it first.",
}


def text_of(raw: bytes, what: str) -> str:
    """PyYAML reads UTF-8, and the UTF-16 in which Windows PowerShell saves `helm template > file`."""
    try:
        return str(yaml.reader.Reader(raw).prefix(len(raw))).rstrip("\0")
    except yaml.reader.ReaderError as error:
        line = raw.count(b"\n", 0, error.position) + 1
        raise InvalidInput(f"{what}: line {line} is not UTF-8 text. Save the file as UTF-8.") from None


def load_documents(source: str, what: str, manifests: bool = False) -> list[Any]:
    """Every document that is not empty, as plain JSON values."""
    if len(source) > MAX_BYTES:
        raise InvalidInput(f"{what}: larger than the limit of {MAX_BYTES >> 20} MiB. Pass only this workload's part.")
    source = source.lstrip("\ufeff")
    try:
        documents = _load_json(source)
    except (ValueError, RecursionError):
        documents = _load_yaml(source, what, manifests)
    return list(plain([document for document in documents if document is not None], what))


def as_yaml(value: Any) -> str:
    """Text of several lines stays so, which lets a diff show the line that changed."""

    class Dumper(yaml.SafeDumper):
        def text(self, text: str) -> Any:
            return self.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)

    Dumper.add_representer(str, Dumper.text)
    return str(yaml.dump(value, Dumper=Dumper, allow_unicode=True, width=120))


def load_value(source: str | bytes, what: str) -> Any:
    documents = load_documents(text_of(source, what) if isinstance(source, bytes) else source, what)
    if len(documents) != 1:
        raise InvalidInput(f"{what}: expected one YAML or JSON document, found {len(documents)}.")
    return documents[0]


def plain(value: Any, what: str) -> Any:
    """A copy made of built-in JSON types only, without Ansible's tagged subclasses or YAML's dates."""
    budget, room = MAX_VALUES, MAX_BYTES

    def spend(size: int) -> None:
        nonlocal room
        if (room := room - size) < 0:
            raise _too_complex(what)

    def text(item: Any) -> str:
        result = str.__str__(str(item))  # str() alone may keep a subclass
        spend(len(result.encode(errors="replace")))
        return result

    def key_of(item: Any) -> str:
        return text(json.dumps(item) if isinstance(item, bool) else item)

    def convert(item: Any, depth: int) -> Any:
        nonlocal budget
        budget -= 1
        if depth > MAX_DEPTH or budget < 0:
            raise _too_complex(what)
        if isinstance(item, dict):
            return {key_of(key): convert(entry, depth + 1) for key, entry in item.items()}
        if isinstance(item, (list, tuple, GeneratorType)):
            return [convert(entry, depth + 1) for entry in item]
        if item is None or isinstance(item, bool):
            return item
        if isinstance(item, int):
            spend(item.bit_length() // 3)  # about its digits
            return int(item)
        return float(item) if isinstance(item, float) else text(item)

    return convert(value, 0)


def _too_complex(what: str) -> InvalidInput:
    return InvalidInput(
        f"{what}: past the limits of {MAX_BYTES >> 20} MiB, {MAX_DEPTH} levels of nesting and {MAX_VALUES:,} values, "
        "counting YAML aliases as expanded. Look for an alias that is used often, or that refers to aliases."
    )


def _load_json(source: str) -> list[Any]:
    """JSON may be indented with tabs, or hold one object after another as jq prints them. YAML forbids both."""
    documents: list[Any] = []
    decoder, position = json.JSONDecoder(), 0
    while start := _NOT_BLANK.search(source, position):
        if documents and start[0] != "{":
            raise ValueError("not a stream of JSON objects")
        document, position = decoder.raw_decode(source, start.start())
        documents.append(document)
    return documents


def _load_yaml(source: str, what: str, manifests: bool) -> list[Any]:
    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        """Kubernetes reads dates, a bare `=`, `12:30` and `!!binary` as text."""

        def number(self, node: Any) -> Any:
            return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)

        def binary(self, node: Any) -> Any:
            return self.construct_yaml_binary(node).decode()

        def construct_document(self, node: Any) -> Any:
            if manifests and isinstance(node, yaml.MappingNode):
                _check_separated([key for key, _value in node.value], what)
            return super().construct_document(node)

    readers = {"timestamp": Loader.construct_yaml_str, "value": Loader.construct_yaml_str, "binary": Loader.binary}
    for tag, reader in {**readers, "int": Loader.number, "float": Loader.number}.items():
        Loader.add_constructor(f"tag:yaml.org,2002:{tag}", reader)
    try:
        _check_size(yaml.parse(source, Loader), what)
        return list(yaml.load_all(source, Loader))
    except (yaml.YAMLError, ValueError, LookupError, TypeError) as error:  # also a value that its tag does not fit
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InvalidInput(f"{what}: not valid YAML or JSON{place}: {_problem(error)}{_hint(source, mark)}") from None


def _check_separated(keys: list[Any], what: str) -> None:
    """A repeated key replaces the earlier one, so the first of two manifests that run together would vanish."""
    if repeats := [key for key in keys if key.value == "kind"][1:]:
        line = repeats[0].start_mark.line + 1
        raise InvalidInput(f"{what}: line {line} gives `kind` a second time. Put `---` between manifests.")


def _problem(error: Exception) -> str:
    """What is wrong, in none of the text's own words: it may hold a secret."""
    if isinstance(error, (yaml.scanner.ScannerError, yaml.parser.ParserError)):
        return _QUOTATION.sub(lambda found: f" {found[3]}" if found[3] else "", str(error.problem)) + "."
    if isinstance(error, yaml.reader.ReaderError):
        return "it holds a control character."
    return "a value cannot be read. A value that starts with ! or * needs quotes."


def _hint(source: str, mark: Any) -> str:
    """The parser's message does not name these causes, and the first two cannot be seen."""
    lines = source.split("\n")[max(mark.line - 1, 0) : mark.line + 1] if mark else []
    return next((f" {hint}" for sign, hint in _HINTS.items() if any(sign in line for line in lines)), "")


def _check_size(events: Any, what: str) -> None:
    """Count from the parser's events, because building the values is what would exhaust memory or the stack."""
    total = 0
    sizes: dict[str, int] = {}
    opened: list[tuple[str, int]] = []
    for event in events:
        total += sizes.get(event.anchor or "", 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor or "", total))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        if len(opened) > MAX_DEPTH or total > 2 * MAX_VALUES:  # a map's keys are events too
            raise _too_complex(what)
