"""Tells the masking which secrets a trial's page may repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import parse_qsl, unquote, urlsplit

from ortmem.inputs.application import project_folders
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.trial import Trial
from ortmem.util.secrets import masking, variables


@contextmanager
def hiding_secrets_of(trial: Trial) -> Iterator[None]:
    """Mask the trial's secrets inside this block, including in ortmem's own errors."""
    with masking.scope(), masking.masking_errors():
        if isinstance(trial, AppTrial):
            app = trial.app
            if app.server:
                masking.hide_variables(variables.in_command(app.server.shell_command).items())
            for folder in project_folders(app):
                masking.hide_variables(variables.in_env_files(folder))
            for part in (part for gesture in app.gestures for part in (gesture.text or "").split("{step}")):
                masking.hide_typed(part.strip())
            address = urlsplit(app.url or "")
            masking.hide_variables([*parse_qsl(address.query), *parse_qsl(address.fragment)])
            masking.hide_typed(unquote(address.password or ""))
        yield
