"""A trial of the user's own application, and the log of what its steps did."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, JsonValue

from ortmem.schema.data import Data
from ortmem.schema.refs import BuildRef, FileRef
from ortmem.schema.trial import Instrument, Provider, Trial
from ortmem.util.system import shell_join
from ortmem.util.urls import is_url

APP_TIMEOUT_S = 60.0
EXTENSION_MANIFEST = "manifest.json"
_PATHS = ("entry_path", "action_path", "microphone_path", "camera_path", "storage_state_path")
DialogAnswer = Literal["accept", "dismiss"]
LoadKind = Literal["script", "wasm file", "model"]


class Built(Data):
    """What is known about a build of the application that ortmem made."""

    label: str = ""
    """The version of `package`, or the commit. Empty for the unchanged project."""
    package: str | None = None
    is_a_commit: bool = False
    ort_versions: list[str] = []
    wasm_sizes: list[int] = []
    """`ort_versions` and `wasm_sizes` describe the copies of ort-web that were installed."""
    locked: dict[str, str] = {}
    """The versions in the lock file, by package."""
    failure: str | None = None
    inputs: str | None = None
    """A fingerprint of the files and conditions that the builds of one sweep or bisect share.

    It is not in a trial's id.
    """
    log_path: str | None = Field(default=None, exclude=True, repr=False)

    @property
    def title(self) -> str:
        return (
            f"at {self.label[:7]}" if self.is_a_commit else f"with {self.package} {self.label}" if self.package else ""
        )


class Gesture(Data):
    kind: Literal["click", "fill", "upload"]
    selector: str
    text: str | None = Field(default=None, exclude=True, repr=False)
    """It may be a secret, so it is never stored."""
    path: str | None = Field(default=None, exclude=True, repr=False)
    content: str | None = None
    """The fingerprint of the text, or the hash of the file."""

    def text_in(self, step: int) -> str:
        return (self.text or "").replace("{step}", str(step))

    @property
    def in_words(self) -> str:
        return {"click": "a click on ", "fill": "typing in ", "upload": "a file for "}[self.kind] + self.selector


class Substitute(Data):
    """Another form of an application's model, which the page gets in its place."""

    path: str
    """The URL path of the model that is replaced."""
    file: FileRef
    external_data: dict[str, FileRef] = {}
    options: dict[str, JsonValue] = {}
    """Session options that are added to the page's own."""


class AppServer(Data):
    """The application's own server, which ortmem starts for each trial."""

    command: str
    """With placeholders for what may be secret."""
    shell_command: str = Field(default="", exclude=True, repr=False)
    folder: str = Field(default="", exclude=True, repr=False)
    variables: dict[str, str] | None = Field(default=None, exclude=True, repr=False)
    """The environment of the build that the server runs in, if there was a build."""


class App(Data):
    address: str
    """As the user named it, without secrets."""
    url: str | None = Field(default=None, exclude=True, repr=False)
    url_hash: str | None = None
    """The fingerprint of its query and fragment."""
    entry_path: str | None = None
    """The page, whose folder is served; or an extension's manifest."""
    base: str = "/"
    """The path under which that folder is served."""
    asked_base: str | None = Field(default=None, exclude=True, repr=False)
    """The `--base` that the user gave, if any."""
    page: str | None = None
    """What to open in place of the usual page: a path in the folder, or a URL without its secrets."""
    server: AppServer | None = None
    content: str | None = None
    """The hash of the folder's files and of the page's name. None if there are too many files."""
    built: Built | None = None
    clicks: list[str] = []
    gestures: list[Gesture] = []
    """The whole step, if it is not all clicks."""
    wait_for: str | None = None
    action: str | None = None
    """The hash of the Python file."""
    action_path: str | None = None
    interval: float | None = None
    """The seconds of a step, when the page is only watched."""
    dialog: DialogAnswer | None = None
    ignored_errors: list[str] = []
    isolated: bool = False
    microphone: str | None = None
    microphone_path: str | None = None
    camera: bool | str = False
    """The hash of the file, or True for the browser's own test picture."""
    camera_path: str | None = None
    storage_state_path: str | None = None
    browser_args: list[str] = []
    launch_args: list[str] = Field(default=[], exclude=True, repr=False)
    attached: str | None = None
    """The address of the running browser that ortmem attaches to, without secrets."""
    attach_url: str | None = Field(default=None, exclude=True, repr=False)
    substitute: Substitute | None = None

    @property
    def step(self) -> list[Gesture]:
        return self.gestures or [Gesture(kind="click", selector=selector) for selector in self.clicks]

    @property
    def folder(self) -> Path:
        """Only for an application with an `entry_path`."""
        assert self.entry_path
        return Path(self.entry_path).parent

    @property
    def is_extension(self) -> bool:
        return PurePath(self.entry_path or "").name == EXTENSION_MANIFEST

    def file_at(self, url: str) -> Path:
        """The file of the folder that has this address."""
        path = unquote(urlsplit(url).path).removeprefix(self.base).lstrip("/")
        return self.folder / (path if path.rpartition("/")[2] else f"{path}index.html")

    @property
    def paths(self) -> list[str]:
        """The paths of all local files that the trial names: its page, action, devices, storage state and uploads."""
        return [
            path for path in (*(getattr(self, name) for name in _PATHS), *(each.path for each in self.gestures)) if path
        ]

    def is_in_the_place_of(self, other: "App") -> bool:
        """Whether both applications come from the same folder, however its path was written."""
        is_same_page = self.entry_path and self.entry_path == other.entry_path and not self.built
        has_files = bool(self.entry_path or self.built or not self.url)
        return has_files and bool(is_same_page or PurePath(self.address) == PurePath(other.address))

    def confirms(self, earlier: "App") -> bool:
        """Whether `earlier` has the same files as this build, or is another version or commit from the same inputs."""
        now, then = self.built or Built(), earlier.built or Built()
        if now.label != then.label:
            return now.inputs is not None and now.inputs == then.inputs
        return self.content is not None and self.content == earlier.content

    def relocated(self, place: Callable[[str], str]) -> Self:
        moved: dict[str, Any] = {name: place(path) for name in _PATHS if (path := getattr(self, name))}
        moved["gestures"] = [each.replace(path=each.path and place(each.path)) for each in self.gestures]
        flags = [each.partition("=") for each in self.launch_args]
        return self.replace(
            **moved,
            launch_args=[
                flag + equals + (place(value) if value in self.paths else value) for flag, equals, value in flags
            ],
        )


class AppTrial(Trial):
    _locations = {"app": set(_PATHS)}

    app: App
    instrument: Instrument | None = None
    models_folder: str | None = Field(default=None, exclude=True, repr=False)
    """Where to save the models that no URL serves."""

    @property
    def id(self) -> str:
        unplaced = self.app.replace(address="") if self.app.content else self.app
        unplaced = unplaced.replace(built=unplaced.built and unplaced.built.replace(inputs=None))
        return super(AppTrial, self.replace(app=unplaced)).id

    def is_outdated_by(self, present: Sequence[Trial]) -> bool:
        apps = [each.app for each in present if isinstance(each, AppTrial) and each.app.is_in_the_place_of(self.app)]
        return bool(apps) and not any(app.confirms(self.app) for app in apps)

    @property
    def series_id(self) -> str:
        is_one_of_several = self.app.built and self.app.built.label
        return (
            self.replace(app=self.app.replace(built=None, content=None), repeat=0).id if is_one_of_several else self.id
        )

    @property
    def measured_build(self) -> BuildRef:
        built = self.app.built or Built()
        return BuildRef(version=built.label, kind="commit" if built.is_a_commit else "published")

    @property
    def is_fully_identified(self) -> bool:
        app = self.app
        return app.content is not None and not (app.storage_state_path or app.attached or is_url(app.page or ""))

    @property
    def purpose(self) -> object:
        app = self.app
        doing = [app.clicks, app.wait_for, bool(app.action), bool(app.interval), bool(app.microphone), bool(app.camera)]
        more = [*(each.in_words for each in app.gestures), *filter(None, [app.page]), *self.qualifiers()]
        return ["app", super().purpose, *doing, self.instrument, *more]

    def qualifiers(self) -> list[str]:
        return [*([] if self.engine == "chromium" else [self.engine]), *(["advised"] if self.app.substitute else [])]

    @property
    def pairing_keys(self) -> list[object]:
        path = urlsplit(self.app.address).path if is_url(self.app.address) else PurePath(self.app.address).name
        return [self.app.action, self.app.url_hash, path, self.app.address]

    @property
    def demands(self) -> set[str]:
        asked = {str(self.instrument): self.instrument, "attach": self.app.attached}
        return {name for name, is_asked in asked.items() if is_asked}

    @property
    def subject(self) -> str:
        return f"{self.app.address} {(self.app.built or Built()).title}".strip()

    def columns(self, facts: Mapping[str, str]) -> dict[str, str | None]:
        return super().columns(facts) | {"ort": ", ".join((self.app.built or Built()).ort_versions) or None}

    def labels(self) -> dict[str, str | None]:
        built = self.app.built or Built()
        named = {"commit": built.label} if built.is_a_commit else {"package": built.package, "version": built.label}
        return super().labels() | (named if built.label else {})

    @property
    def step_in_words(self) -> str:
        if self.app.gestures:
            return ", then ".join(each.in_words for each in self.app.gestures)
        if self.app.clicks:
            return f"a click on {', then on '.join(self.app.clicks)}"
        return "a while of watching" if self.app.interval else "one call of your action"

    def provider_used(self, facts: Mapping[str, str]) -> Provider:
        if "gpu_dispatch" in facts:
            return "webgpu"
        return "webnn" if "webnn_graph" in facts else "wasm"

    def environment(self) -> dict[str, Any]:
        return super().environment() | {
            "app": self.app.model_dump(
                exclude={*self._locations["app"], "built", "substitute", "server", "base", "page"}
            )
        }

    def choices(self) -> dict[str, str]:
        return {"clicks": " ".join(f"click {selector}" for selector in self.app.clicks)} | super().choices()

    def contents(self) -> list[str]:
        return [f"action {self.app.action[:7]}" if self.app.action else ""]

    @property
    def steps_by_the_clock(self) -> bool:
        return bool(self.app.interval)


class ModelCount(Data):
    """The runs of one model in one realm, in one step."""

    model: str
    source: str
    runs: int
    failed: int = 0


class StepRun(Data):
    """A series of consecutive steps that had the same outcome."""

    first: int
    last: int
    code_ran: bool
    changed: bool
    failed: bool = False
    """Each of these steps had an incident that counts as a failure."""
    was_ignored: bool = False
    """These steps did nothing, because they came too soon after another step or while background work went on."""
    models: list[ModelCount] = []

    @property
    def has_run_a_model(self) -> bool:
        return any(each.runs > each.failed for each in self.models)

    @property
    def is_idle(self) -> bool:
        return not (self.code_ran or self.changed)


class Incident(Data):
    """An uncaught error, a failed load, a failed create or run, or a dialog. Repeats are counted in one incident."""

    kind: Literal["exception", "load", "model", "dialog"]
    text: str
    step: int
    """The first step in which it happened, or -1 if that was before the steps."""
    count: int = 1
    source: str | None = None
    place: str | None = None
    url: str | None = None
    """The address of a load, without secrets."""
    loaded: LoadKind | None = None
    excuse: Literal["fallback", "model-ran", "other-steps-ran", "ignored"] | None = None
    asked_at: float | None = Field(default=None, exclude=True, repr=False)
    """When a load was last tried."""

    @property
    def counts(self) -> bool:
        """Whether it shows that a step did not do its work."""
        return self.kind != "dialog" and self.excuse is None

    @property
    def description(self) -> str:
        """Its text with its line or address. `--ignore-error` searches this."""
        if self.kind == "load":
            return f"the {self.loaded} {self.url} {self.text}"
        return f"{self.text}, at {self.place}" if self.place else self.text


class PendingWork(Data):
    """Work that a step started and that was not waited for to its end."""

    step: int
    kinds: list[str] = []
    """The kinds of work that were still going at the limit."""
    seconds: float
    """With `kinds`, the time limit.

    Otherwise the time that was left of the deferred work, or how long it was awaited.
    """
    deferred: str = "timer"


class StepLog(Data):
    runs: list[StepRun] = []
    incidents: list[Incident] = []
    """In the order in which they first came."""
    pending: list[PendingWork] = []
    counts_models: bool | None = None
    """False if ort was at work but its calls could not be counted. None in a log from before calls were counted."""
    base_path: str | None = None
    """The prefix of a failed URL, if the rest of that URL names a file in the served folder."""

    @property
    def failures(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.counts]


class Control(Data):
    """How a failed run came out when it was repeated without the probe."""

    step: int
    """The last step that was repeated, or -1 if only the set-up was."""
    outcome: Literal["page-fault", "probe-fault", "not-repeated", "by-chance"]
    """`page-fault`: it failed without the probe too.

    `probe-fault`: it failed only with the probe, twice. `not-repeated`: it worked both without the probe and with it.
    `by-chance`: it worked without the probe, and failed with it in another step than before.
    """


CONTROLS = "controls"
"""The name of the fact that lists the controls of a page that was only watched, one on each line."""


def as_flag(control: Mapping[str, str]) -> str:
    """A control that the probe has found, as the flag that would use it."""
    kind, selector, label = control["kind"], control["selector"], control["label"]
    flag = shell_join([f"--{kind}", selector, *{"click": [], "fill": ["text {step}"], "upload": ["FILE"]}[kind]])
    return f"{flag}  # {label}" if kind == "click" and label not in selector else flag


def controls_in_words(controls: Sequence[str]) -> str:
    return "\n  ".join([" The page has these controls:", *controls]) if controls else " The page shows no control."
