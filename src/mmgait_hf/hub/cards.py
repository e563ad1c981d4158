"""Rendering the Markdown cards of datasets and models from `templates/`."""

import re

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

# An underscore inside a word, as in rgb_sils, is never emphasis; "://", "www." and "@" would become links.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~#$!@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")


def markdown_text(value: object) -> str:
    """``value`` as one line that Markdown shows as typed, in a paragraph or a table cell. The filter ``text``."""
    line = " ".join("".join(char if char.isprintable() else " " for char in str(value)).split())
    return _MARKUP.sub(r"\\\g<0>", line)


def front_matter(metadata: object) -> str:
    """``metadata`` as the YAML block that opens a card. The filter ``front_matter``."""
    return f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---"


_templates = Environment(
    loader=PackageLoader("mmgait_hf.hub"),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_templates.filters.update(text=markdown_text, front_matter=front_matter)


def render(template_name: str, **values: object) -> str:
    """Fill in a template, such as ``dataset_card.md.jinja``. Templates put users' text through ``| text``."""
    return _templates.get_template(template_name).render(values)
