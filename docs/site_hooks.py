"""MkDocs hooks that make a site of pages which are written to be read on GitHub.

The README becomes the front page. A file or folder outside docs/ that a page links to gets a page
under files/. Equations become MathML, which a browser draws without scripts or a network.
"""

import html
import posixpath
import re
from pathlib import Path
from urllib.parse import quote, unquote

from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

_CODE_OR_LINK = re.compile(r"(?s:(`+).*?\1)|(?<=\]\()(?P<path>[^\s()#:]+)(?=[)#])")
_EQUATION = re.compile(
    r'<pre class="math"><code>(?P<block>.*?)</code></pre>|\$<code>(?P<inline>[^<]*)</code>\$',
    re.DOTALL,
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Add the front page, and a page for everything outside docs/ that is linked to."""
    root = Path(config.docs_dir).resolve().parent
    readme = (root / "README.md").read_text(encoding="utf-8")
    files.append(File.generated(config, "index.md", content=readme))
    for page in files.documentation_pages():
        for match in _CODE_OR_LINK.finditer(page.content_string):
            if match["path"]:
                _add(_linked(match["path"], page, root), root, files, config)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Point each link at the place that its file has on the site."""
    if page.file.src_uri.startswith("files/"):
        return markdown
    root = Path(config.docs_dir).resolve().parent

    def relink(match: re.Match[str]) -> str:
        if not match["path"]:
            return match[0]
        return _href(_uri(_linked(match["path"], page.file, root), root), page.file.src_uri)

    return _CODE_OR_LINK.sub(relink, markdown)


def on_page_content(content: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """Convert GitHub's two forms of an equation: a `math` block, and code between dollar signs."""

    def mathml(match: re.Match[str]) -> str:
        latex = html.unescape(match["block"] or match["inline"])
        drawn = convert(latex, display="block" if match["block"] else "inline")
        drawn = drawn.replace("<mi>log</mi>", "<mo>log</mo>")  # Or nothing would space it.
        if unknown := re.search(r"\\[a-zA-Z]+", drawn):  # The converter would print it as text.
            raise PluginError(f"{page.file.src_uri}: an equation has the unknown {unknown[0]}.")
        return f'<div class="equation">{drawn}</div>' if match["block"] else drawn

    return _EQUATION.sub(mathml, content)


def _linked(link: str, page: File, root: Path) -> Path:
    """The file that a link of this page leads to on GitHub."""
    folder = root if page.src_uri == "index.md" else (root / "docs" / page.src_uri).parent
    path = (folder / unquote(link)).resolve()
    if not (path.exists() and path.is_relative_to(root)):
        raise PluginError(f"{page.src_uri} links to {link}, which is not in the project.")
    return path


def _uri(path: Path, root: Path) -> str:
    if path == root / "README.md":
        return "index.md"
    if path.is_relative_to(root / "docs") and path.suffix != ".py":
        return path.relative_to(root / "docs").as_posix()
    name = f"files/{path.relative_to(root).as_posix()}"
    return f"{name}.md" if path.is_dir() or _text(path) is not None else name


def _href(uri: str, page_uri: str) -> str:
    return quote(posixpath.relpath(uri, posixpath.dirname(page_uri) or "."))


def _text(path: Path) -> str | None:
    """None for a picture or any other file that cannot be shown as source."""
    try:
        return None if path.suffix == ".svg" else path.read_text(encoding="utf-8")
    except UnicodeDecodeError:
        return None


def _add(path: Path, root: Path, files: Files, config: MkDocsConfig) -> None:
    uri = _uri(path, root)
    if not uri.startswith("files/") or files.get_file_from_path(uri):
        return
    head = f"---\nsearch: {{exclude: true}}\n---\n# `{path.relative_to(root).as_posix()}`\n\n"
    content: str | bytes
    if path.is_dir():
        children = [each for each in sorted(path.iterdir()) if not _is_hidden(each)]
        lines = [f"- [`{each.name}`]({_href(_uri(each, root), uri)})\n" for each in children]
        content = head + "".join(lines)
        for child in children:
            _add(child, root, files, config)
    elif (text := _text(path)) is not None:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        content = f"{head}{fence}{path.suffix[1:]}\n{text.rstrip()}\n{fence}\n"
    else:
        content = path.read_bytes()
    files.append(File.generated(config, uri, content=content))


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".") or path.name == "__pycache__"
