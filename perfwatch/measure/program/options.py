"""A program's settings as the command line gives them, in place of those of perfwatch.toml."""

from dataclasses import asdict, dataclass

from pydantic import ValidationError

from perfwatch.model.errors import InputError
from perfwatch.project.config import Config
from perfwatch.project.files import describe


@dataclass(frozen=True)
class ProgramOptions:
    command: str | None = None
    build_command: str | None = None
    command_timeout: float | None = None
    unit: str | None = None

    def given(self) -> dict[str, object]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    def applied_to(self, config: Config) -> Config:
        try:
            checked = Config.model_validate(self.given())
        except ValidationError as error:
            key, _, problem = describe(error).partition(":")
            raise InputError(f"{_option(key)}:{problem}") from error
        config = config.model_copy(update={key: getattr(checked, key) for key in self.given()})
        if config.command is None and (config.build_command or config.command_timeout):
            raise InputError(
                "a build command or a timeout is set, but no command to measure; "
                "give --command, or `command` in perfwatch.toml"
            )
        return config

    def words(self) -> tuple[str, ...]:
        """As they are typed."""
        return tuple(w for key, value in self.given().items() for w in (_option(key), str(value)))


def _option(key: str) -> str:
    return "--" + key.replace("_", "-")


FROM_FILE = ProgramOptions()
