"""Builds the API reference from the docstrings: python scripts/api_reference.py FOLDER. Needs the "docs" extra."""

import argparse
import ast
import textwrap
from pathlib import Path

import pdoc
import pdoc.doc
import pdoc.render

import gputraj as gt


class _AsWritten(str):
    def __repr__(self) -> str:
        return str(self)


def _keep_aliases(member: pdoc.doc.Doc) -> None:
    """Show a parameter's type as the source has it. pdoc would spell out each alias, in several lines."""
    if isinstance(member, pdoc.doc.Namespace):
        for each in member.own_members:
            _keep_aliases(each)
    elif isinstance(member, pdoc.doc.Function) and member.source:
        tree = ast.parse(textwrap.dedent(member.source))
        arguments = [node for node in ast.walk(tree) if isinstance(node, ast.arg) and node.annotation]
        written = {argument.arg: _AsWritten(ast.unparse(argument.annotation)) for argument in arguments}
        parameters = [
            parameter.replace(annotation=written.get(name, parameter.annotation))
            for name, parameter in member.signature.parameters.items()
        ]
        member.signature = member.signature.replace(parameters=parameters)


def build(folder: Path) -> Path:
    """Write one page with every public name, and give its path."""
    for name in gt.__all__:
        setattr(gt, name, getattr(gt, name))  # pdoc reads a module's own names, and ours are imported on first use
    pdoc.render.configure(docformat="numpy", show_source=False, search=False, footer_text=f"gputraj {gt.__version__}")
    module = pdoc.doc.Module(gt)
    _keep_aliases(module)
    text = pdoc.render.html_module(module, {"gputraj": module})
    missing = [name for name in gt.__all__ if f'<section id="{name}">' not in text]
    if missing:
        raise SystemExit(f"the reference lacks {', '.join(missing)}")
    folder.mkdir(parents=True, exist_ok=True)
    page = folder / "index.html"
    page.write_text(text, "utf-8")
    return page


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    print(build(parser.parse_args().folder))
