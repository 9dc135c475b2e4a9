"""A machine as plain text or as Mermaid source."""

from graphs.machine import END, START, Machine

_TERMINALS = {START: "start", END: "end"}


def as_text(machine: Machine) -> str:
    edges = machine.edges()
    headings = {START: "start"} | {n: f"{n} [{phase}]" for n, phase in machine.phases().items()}
    lines = []
    for node, heading in headings.items():
        lines.append(heading)
        for source, target, when in edges:
            if source == node:
                condition = f"  (if {when})" if when else ""
                lines.append(f"  -> {_TERMINALS.get(target, target)}{condition}")
    return "\n".join(lines)


def as_mermaid(machine: Machine) -> str:
    lines = [f'{node}(["{label}"])' for node, label in _TERMINALS.items()]
    lines += [f'{node}["{node}<br>({phase})"]' for node, phase in machine.phases().items()]
    lines += [
        f"{source} -. {when} .-> {target}" if when else f"{source} --> {target}"
        for source, target, when in machine.edges()
    ]
    return "\n    ".join(["flowchart TD", *lines])
