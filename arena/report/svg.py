"""Draw Vega-Lite specs as SVG, in a process of its own.

vl_convert holds a JavaScript engine, which aborts its process where address space is limited, as
on many clusters. That must not take a run or a notebook with it.
"""

import json
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any

_LONG_NUMBER = re.compile(r"(\.\d\d)\d+")
_GEOMETRY = re.compile(r' (?:d|transform|x2|y2)="[^"<>]*"(?=[^<>]*>)')
_UNUSED_ATTRIBUTES = re.compile(r' (?:class|role|pointer-events|aria-\w+)="[^"<>]*"(?=[^<>]*>)')
_FONT = re.compile(r' font-family="[^"<>]*"(?=[^<>]*>)')
_INVISIBLE_PATHS = re.compile(r'<path class="(?:back|fore)ground"[^<>]*/>')


def render_svgs(specs: Sequence[Mapping[str, Any]]) -> list[str]:
    if not specs:
        return []
    # -P keeps this folder's modules from hiding others.
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(command, input=json.dumps(specs).encode(), capture_output=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").splitlines()
        reason = " ".join(line for line in said if re.search(r"Error|Fatal", line)) or "no message"
        raise OSError(f"vl_convert could not draw the charts (status {done.returncode}): {reason}")
    return [_minify(svg) for svg in json.loads(done.stdout)]


def _minify(svg: str) -> str:
    """Drop the attributes that serve only interaction, and digits that nobody can see."""
    svg = _UNUSED_ATTRIBUTES.sub("", _INVISIBLE_PATHS.sub("", svg))
    svg = _hoist_font(svg)
    return _GEOMETRY.sub(lambda found: _LONG_NUMBER.sub(r"\1", found[0]), svg)


def _hoist_font(svg: str) -> str:
    found = _FONT.search(svg)
    return _FONT.sub("", svg).replace("<svg", f"<svg{found[0]}", 1) if found else svg


def _main() -> None:
    import vl_convert

    specs = json.load(sys.stdin)
    json.dump(
        [vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]) for spec in specs], sys.stdout
    )


if __name__ == "__main__":
    _main()
