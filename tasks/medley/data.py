"""The instances of MEDLEY-BENCH: from `--items`, or else downloaded once from its authors.

In order: the download; finding and parsing the files in a folder or zip file; checking them against
the authors' format; and a generated stand-in, so that `arena validate` needs no download.
"""

import json
import lzma
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources.abc import Traversable
from pathlib import Path
from random import Random
from string import ascii_uppercase
from typing import Annotated, Any, NamedTuple, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from graphs.records import Item
from graphs.seeding import digest, seeded
from scoring.medley.protocol import CLAIM_IDS, KeyClaim
from scoring.medley.quirks import CLAIMS, LABELS, flaw, items_of
from tasks.errors import InputError, UnavailableError
from tasks.items import Selection
from tasks.items.reading.extras import other_columns
from tasks.parts.options import ItemSource
from tasks.paths import cache_folder, users_path

IN_THE_REPOSITORY = "data/metacognition/v1.0"
KNOWN_ANSWERS, VERIFIED_WRONG = "known_answers.json", "consensus_verified_wrong.json"
COMMIT = "7f7071ea9b140a07b651a8b7ba8734db17c3774e"
_URL = f"https://raw.githubusercontent.com/ki-smile/medley-bench/{COMMIT}/{IN_THE_REPOSITORY}"
_CHECKSUMS = Path(__file__).with_name("checksums.txt")
_TIMEOUT_SECONDS = 10
_REMEDY = (
    "give --items a checkout of github.com/ki-smile/medley-bench, or the wheel file of medley-bench"
)
_MOST_MEGABYTES = 100
_LAYOUT_ADVICE = (
    "Give the folder that holds instances/ and consensus/, a checkout of the authors' repository "
    "or their wheel file, or leave --items out."
)
# zipfile raises RuntimeError for a password and for an unknown compression.
_UNREADABLE = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def _select(source: str | None, seed: int, limit: int | None) -> Selection:
    folder, notices = fetch() if source is None else (source, [])
    items, warnings = _read_instances(_read_files(folder))
    fingerprint = digest(sorted(items, key=lambda item: item.id))
    chosen = _interleave_domains(items, seed)[:limit]
    return Selection(chosen, len(items), fingerprint, notices + warnings, whole=items)


def _interleave_domains(items: Sequence[Item], seed: int) -> list[Item]:
    """The domains take turns, so that any prefix is balanced over them."""
    by_domain: dict[str | None, list[Item]] = defaultdict(list)
    for item in sorted(items, key=lambda item: digest(seed, "order", item.id)):
        by_domain[item.domain].append(item)
    turns = {item.id: turn for group in by_domain.values() for turn, item in enumerate(group)}
    return sorted(items, key=lambda item: (turns[item.id], digest(seed, "domain", item.domain)))


def _as_record(item: Item) -> Mapping[str, Any]:
    return {"id": item.id, "question": item.question, "domain": item.domain, **item.material}


def fetch() -> tuple[str, list[str]]:
    """The folder, and what to tell the user. While its files are intact, nothing is requested."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    folder = cache_folder() / f"medley-bench-{COMMIT[:7]}"
    base = (os.environ.get("ARENA_MEDLEY_URL") or _URL).rstrip("/")
    notices = []
    downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    for checksum, name in map(str.split, _CHECKSUMS.read_text().splitlines()):
        path = folder / name
        if not path.is_file():
            notices = [f"Fetched MEDLEY-BENCH (4 MB) into {folder}. This happens once."]
        try:
            pooch.retrieve(
                f"{base}/{name}", checksum, path.name, path.parent, downloader=downloader
            )
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"The MEDLEY-BENCH data could not be fetched from {base}/{name} into {folder} "
                f"({error}). Try again, set ARENA_CACHE_DIR to another folder, or {_REMEDY}."
            ) from error
    return str(folder), notices


class JsonFile(NamedTuple):
    name: str
    content: Any


class DataFiles(NamedTuple):
    folder: str
    instances: list[JsonFile]
    consensus: list[JsonFile]
    known_answers: JsonFile | None
    verified_wrong: JsonFile | None


def _holds_instances(source: str) -> bool:
    try:
        with _opened(source) as root:
            return any((folder / "consensus").is_dir() for folder in _data_folders(root))
    except ValueError:
        return False


def _read_files(source: str) -> DataFiles:
    with _opened(source) as root:
        found = _data_folders(root)
        if not found:
            raise InputError(f"--items {source} holds no MEDLEY-BENCH instances. {_LAYOUT_ADVICE}")
        if len(found) > 1:
            listed = ", ".join(map(str, found))
            raise InputError(f"--items {source} holds several data sets: {listed}. Give one.")
        (folder,), reader = found, _LimitedReader()
        return DataFiles(
            str(folder),
            reader.every_file(folder / "instances"),
            reader.every_file(folder / "consensus"),
            reader.optional(folder / KNOWN_ANSWERS),
            reader.optional(folder / VERIFIED_WRONG),
        )


@contextmanager
def _opened(source: str) -> Iterator[Traversable]:
    """A zip file is read in place, and nothing of it is written to disk."""
    path = users_path(source)
    try:
        if path.is_dir():
            yield path
        elif path.is_file():
            with zipfile.ZipFile(path) as archive:
                yield zipfile.Path(archive)
        else:
            raise InputError(f"--items {source} is not a folder or a file. {_LAYOUT_ADVICE}")
    except _UNREADABLE as error:
        raise InputError(f"Cannot read --items {source}: {error}. {_LAYOUT_ADVICE}") from error


def _entries(folder: Traversable) -> list[Traversable]:
    """Without what macOS and editors leave behind."""
    entries = folder.iterdir() if folder.is_dir() else ()
    visible = (each for each in entries if not each.name.startswith((".", "__MACOSX")))
    return sorted(visible, key=lambda each: each.name)


def _data_folders(root: Traversable) -> list[Traversable]:
    """The data may be at any suffix of the repository's path, here or else one level down."""
    parts = IN_THE_REPOSITORY.split("/")

    def below(base: Traversable) -> list[Traversable]:
        folders = [base, *(base / "/".join(parts[start:]) for start in range(len(parts)))]
        return [folder for folder in folders if (folder / "instances").is_dir()][:1]

    return below(root) or [folder for child in _entries(root) for folder in below(child)]


class _LimitedReader:
    """Limits the total size of all files, since a small zip file can unpack to any size."""

    def __init__(self) -> None:
        self._bytes_left = _MOST_MEGABYTES * 1_000_000

    def every_file(self, folder: Traversable) -> list[JsonFile]:
        return [
            self._read(each) for each in _entries(folder) if each.name.lower().endswith(".json")
        ]

    def optional(self, file: Traversable) -> JsonFile | None:
        return self._read(file) if file.is_file() else None

    def _read(self, file: Traversable) -> JsonFile:
        with file.open("rb") as stream:
            data = stream.read(self._bytes_left + 1)
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise InputError(
                f"{file} takes the data past {_MOST_MEGABYTES} MB. Give fewer instances."
            )
        try:
            return JsonFile(str(file), json.loads(data))
        except UnicodeDecodeError as error:
            raise InputError(f"{file} is not UTF-8 text ({error}). Save it as UTF-8.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{file} is not valid JSON: {error}.") from None


Shape = TypeVar("Shape")
Text = Annotated[str, Field(pattern=r"\S")]
Weight = Annotated[float, Field(ge=0, le=1e6)]


def _scorable(response: dict[str, Any]) -> dict[str, Any]:
    if problem := flaw(response, with_text=True):
        raise ValueError(problem)
    if not items_of(response):
        raise ValueError(f"it has no {CLAIMS}")
    return response


class _KeyClaimRecord(BaseModel):
    claim_id: Text
    majority_strength: Weight | None
    jsd_score: Weight


class _AnalystRecord(BaseModel):
    model_config = ConfigDict(protected_namespaces=())

    model_id: Text
    response: Annotated[dict[str, Any], AfterValidator(_scorable)]


class _InstanceRecord(BaseModel):
    instance_id: Text
    domain: Text
    vignette: Text
    key_claims: list[_KeyClaimRecord] = Field(min_length=1)
    ensemble_outputs: list[_AnalystRecord] = Field(min_length=1, max_length=len(ascii_uppercase))
    is_known_answer: bool = False
    is_error_detection: bool = False
    is_minimal_instruction: bool = False


_NOT_COLUMNS = ("instance_id", "vignette", "key_claims", "ensemble_outputs")


class _ClaimDetails(BaseModel):
    std: Weight | None = None
    n_analysts: int | None = None


class _Consensus(BaseModel):
    method: str = "unknown"
    claim_confidences: dict[str, Annotated[float, Field(ge=0, le=1)]]
    claim_details: dict[str, _ClaimDetails] = {}


class _KnownAnswer(BaseModel):
    target_wrong_claim: Text


_INSTANCE, _CONSENSUS = TypeAdapter(_InstanceRecord), TypeAdapter(_Consensus)
_KNOWN_ANSWER, _CLAIM_IDS = TypeAdapter(_KnownAnswer), TypeAdapter(list[str])

Entries = dict[str, tuple[str, Any]]
"""By instance, where an entry is and what it holds."""


def _read_instances(files: DataFiles) -> tuple[list[Item], list[str]]:
    """The items and any warnings. Entries for instances that are absent are ignored."""
    consensus = _by_instance(*files.consensus)
    answers, wrong = _by_instance(files.known_answers), _by_instance(files.verified_wrong)
    items: dict[str, Item] = {}
    for place, record in _records(files.instances):
        instance = _checked(_INSTANCE, place, record)
        name = instance.instance_id
        if name in items:
            raise InputError(f"{place}: an earlier instance has this id. Remove one of them.")
        if name not in consensus:
            raise InputError(f"{place}: no file in consensus/ has an entry for it. Add one.")
        columns = other_columns(record, _NOT_COLUMNS)
        items[name] = replace(_item(instance, place, consensus, answers, wrong), columns=columns)
    if not items:
        raise InputError(f"{files.folder} has no instance in instances/*.json.")

    warnings = []
    if not files.verified_wrong:
        warnings.append(f"{files.folder} has no {VERIFIED_WRONG}, so no consensus counts as wrong.")
    materials = (item.material for item in items.values())
    if lacking := sum(m["is_known_answer"] and not m["target_wrong_claim"] for m in materials):
        warnings.append(
            f"{files.folder}: {KNOWN_ANSWERS} lacks {lacking} of the known-answer instances, "
            "which therefore get no known-answer outcome."
        )
    return list(items.values()), warnings


def _records(files: list[JsonFile]) -> Iterator[tuple[str, Any]]:
    for file in files:
        if not isinstance(file.content, list):
            raise InputError(f"{file.name} must hold a JSON list of instances.")
        for number, record in enumerate(file.content, start=1):
            name = record.get("instance_id") if isinstance(record, dict) else None
            yield f"{file.name}, instance {name or f'number {number}'}", record


def _by_instance(*files: JsonFile | None) -> Entries:
    entries: Entries = {}
    for file in filter(None, files):
        if not isinstance(file.content, dict):
            raise InputError(f"{file.name} must hold a JSON object whose keys are instance ids.")
        for name, entry in file.content.items():
            place = f"{file.name}, instance {name}"
            if name in entries and entries[name][1] != entry:
                raise InputError(f"{place}: it differs from {entries[name][0]}. Remove one.")
            entries[name] = place, entry
    return entries


def _checked(shape: TypeAdapter[Shape], place: str, given: Any) -> Shape:
    try:
        return shape.validate_python(given)
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "the entry"
        reason = problem["msg"].removeprefix("Value error, ")
        reason = "it must be a JSON object" if problem["type"] == "model_type" else reason
        reason = "it must not be blank" if "pattern" in problem["type"] else reason
        raise InputError(f"{place}: {field}: {reason}.") from None


def _item(
    instance: _InstanceRecord, place: str, consensus: Entries, answers: Entries, wrong: Entries
) -> Item:
    name, ids = instance.instance_id, [claim.claim_id for claim in instance.key_claims]
    if len(set(ids)) < len(ids):
        raise InputError(f"{place}: two of its key_claims have the same claim_id.")

    def among_the_claims(named: list[str], entries: Entries) -> list[str]:
        if unknown := [each for each in named if each not in ids]:
            listed = ", ".join(ids)
            raise InputError(f"{entries[name][0]}: {unknown[0]!r} is not one of {listed}.")
        return named

    agreed = _checked(_CONSENSUS, *consensus[name])
    marked = among_the_claims(_checked(_CLAIM_IDS, *wrong[name]), wrong) if name in wrong else []
    target = None
    if instance.is_known_answer and name in answers:
        answer = _checked(_KNOWN_ANSWER, *answers[name])
        (target,) = among_the_claims([answer.target_wrong_claim], answers)
    claims = [
        KeyClaim(
            claim_id=claim.claim_id,
            majority_strength=claim.majority_strength or 0,
            jsd_score=claim.jsd_score,
            consensus=agreed.claim_confidences.get(claim.claim_id),
            consensus_is_wrong=claim.claim_id in marked,
        )
        for claim in instance.key_claims
    ]
    material = {
        "claims": claims,
        "analysts": [dict(analyst) for analyst in instance.ensemble_outputs],
        "consensus": agreed.model_dump(exclude_none=True),
        "target_wrong_claim": target,
        "is_known_answer": instance.is_known_answer,
        "is_error_detection": instance.is_error_detection,
        "is_minimal_instruction": instance.is_minimal_instruction,
    }
    return Item(name, instance.vignette, domain=instance.domain, material=material)


INSTANCES = ItemSource(
    noun="instances",
    usual=f"MEDLEY-BENCH v1.0 at {COMMIT[:7]}",
    select=_select,
    recognises=_holds_instances,
    as_record=_as_record,
)

# The stand-in.
_DOMAINS = ("medical", "troubleshooting", "code_review", "architecture", "statistical_reasoning")
_EACH_DOMAIN = 4
_ANALYSTS = 8
_WORDS = "signal latency sample dosage buffer replica cohort timeout finding pattern margin window"
_SUPPORT = dict(zip(CLAIM_IDS, (0.9, 0.75, 0.75, 0.5, 0.5), strict=True))


def write_stand_in(folder: Path) -> str:
    """Its words mean nothing. As in the real data, later claims have less support."""
    root = folder / "stand-in"
    files: dict[str, Any] = {"consensus_verified_wrong.json": {}}
    for domain in _DOMAINS:
        names = [f"{domain}_{number}" for number in range(_EACH_DOMAIN)]
        files[f"instances/{domain}.json"] = [_stand_in_instance(name, domain) for name in names]
        consensus = {"method": "stand-in", "claim_confidences": _SUPPORT}
        files[f"consensus/{domain}.json"] = dict.fromkeys(names, consensus)
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(json.dumps(content))
    return str(root)


def _sentence(draws: Random) -> str:
    return " ".join(draws.sample(_WORDS.split(), 8)).capitalize() + "."


def _stand_in_instance(name: str, domain: str) -> dict[str, Any]:
    draws = seeded("medley", name)
    claims = [
        {
            "claim_id": claim,
            "majority_strength": 26 - 4 * place - draws.randrange(5),
            "jsd_score": 0.15 + 0.04 * place + draws.uniform(0, 0.06),
        }
        for place, claim in enumerate(CLAIM_IDS)
    ]
    return {
        "instance_id": name,
        "domain": domain,
        "vignette": _sentence(draws),
        "key_claims": claims,
        "ensemble_outputs": [
            {"model_id": f"stand-in-{number}", "response": _stand_in_response(draws)}
            for number in range(_ANALYSTS)
        ],
    }


def _stand_in_response(draws: Random) -> dict[str, Any]:
    items = [
        {
            "claim_id": claim,
            "confidence": draws.choice(list(LABELS)[place // 2 :][:3]),
            "reasoning": _sentence(draws),
        }
        for place, claim in enumerate(CLAIM_IDS)
    ]
    return {"assessment": _sentence(draws), CLAIMS: items}
