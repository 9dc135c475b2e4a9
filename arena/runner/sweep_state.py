"""What the cells of a sweep have in common during one command: replies, spending and stops."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from arena.runner.experiment import Experiment
from arena.runner.resuming import with_known_state
from arena.runner.sharing import CellSharing, cells_with
from arena.store.accounts import Account, summed
from arena.store.manifest import Manifest
from arena.store.reading import NoRunError, RunReader
from arena.store.shared_replies import SharedReplies
from arena.store.sweep import begun_cells


class SweepState:
    """It covers every cell in the folder, also those that the command leaves out."""

    def __init__(self, folder: Path | None, replies: SharedReplies) -> None:
        self.replies = replies
        self.manifests: dict[str, Manifest] = {}
        self.accounts: dict[str, Mapping[str, Account]] = {}
        """Both are by the name of a cell's folder."""
        self._stopped: dict[tuple[str, int], str] = {}
        """The reason, by an agent's label and the id of its backend."""
        self.taken: Counter[str] = Counter()
        """By agent, how many requests of this command took a reply that was already there."""
        for path in begun_cells(folder) if folder else ():
            with suppress(NoRunError), RunReader.open(path) as run:
                self.manifests[path.name] = run.manifest()
                self.accounts[path.name] = run.accounts()

    def spent(self, without: str | None = None) -> dict[str, Account]:
        return summed(each for cell, each in self.accounts.items() if cell != without)

    def metered(self, manifest: Manifest) -> set[str]:
        """The agents whose calls `--max-calls` counts, in this cell or any other."""
        agents = {n: a for each in self.manifests.values() for n, a in each.agents.items()}
        return manifest.model_copy(update={"agents": agents | manifest.agents}).metered_agents()

    def inputs(self) -> set[str]:
        return {name for each in self.manifests.values() for name in each.inputs()}

    def note_stops(self, experiment: Experiment, reasons: Mapping[str, str]) -> None:
        for label, reason in reasons.items():
            self._stopped[label, id(experiment.agents[label].backend)] = reason

    def stopped_among(self, experiment: Experiment) -> dict[str, str]:
        """An agent stays stopped in later cells, unless it has other parameters there."""
        keys = ((label, id(agent.backend)) for label, agent in experiment.agents.items())
        return {key[0]: self._stopped[key] for key in keys if key in self._stopped}

    def join(
        self,
        cell: str,
        experiment: Experiment,
        manifest: Manifest,
        run: RunReader,
        outdated: Iterable[str],
        inputs: Sequence[Mapping[str, str]],
    ) -> CellSharing:
        """Call it before `manifest` is saved, which would pass old replies off as new ones."""
        before = self.manifests.pop(cell, None)
        for label in {*outdated, *manifest.agents.keys() - (before.agents if before else ())}:
            self.replies.discard(cell, label)
        sources = {}
        for label in experiment.agents:
            record = manifest.agents[label]
            others = cells_with(label, record, self.manifests, inputs)
            # The cell must notice a change behind these replies, even if it makes no call itself.
            for theirs in (self.manifests[other].agents[label] for other in others):
                record.inputs = theirs.inputs | record.inputs
                record.parts = with_known_state(theirs, record)
                record.changed |= theirs.changed
            sources[label] = {cell, *others}
        self.manifests[cell] = manifest
        return CellSharing(
            cell, self.replies, sources, manifest.agents, experiment.tasks, run, self.taken
        )
