"""Tells the masking which secrets a trial's page may repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from ortmem.schema.app_trial import AppTrial
from ortmem.schema.trial import Trial
from ortmem.util.secrets import masking, variables

_FOLDERS_ABOVE_A_PAGE = 3
"""A bundler writes into a folder such as `dist` or `.output/public`, and its `.env` files lie above that."""


@contextmanager
def hiding_secrets_of(trial: Trial) -> Iterator[None]:
    """Inside, they are masked, in ortmem's errors too."""
    with masking.scope(), masking.masking_errors():
        if isinstance(trial, AppTrial):
            app = trial.app
            above = Path(app.entry_path).parents[:_FOLDERS_ABOVE_A_PAGE] if app.entry_path else ()
            for folder in (Path(), *above):
                masking.hide_variables(variables.in_env_files(folder))
            for part in (part for gesture in app.gestures for part in (gesture.text or "").split("{step}")):
                masking.hide_typed(part.strip())
            address = urlsplit(app.url or "")
            masking.hide_variables([*parse_qsl(address.query), *parse_qsl(address.fragment)])
            masking.hide_typed(unquote(address.password or ""))
        yield
