"""Settings, read from `PATENCY_*` environment variables."""

from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from patency.errors import InvalidInputError, SetupError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="PATENCY_", env_ignore_empty=True, frozen=True)

    home: Path = Path("~/.patency")
    url: str | None = None
    token: SecretStr | None = None
    database_url: SecretStr | None = None
    broker_url: SecretStr | None = None
    lease_seconds: float = Field(default=60, ge=0.5, le=86_400)
    ranks: int = Field(default=1, ge=1, le=1024)

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            first = error.errors()[0]
            raise InvalidInputError(f"PATENCY_{first['loc'][0]}".upper(), first["msg"]) from None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        try:
            return home.expanduser().resolve()
        except RuntimeError as error:  # no such user
            raise ValueError(error) from None

    def report_of(self, study_id: str) -> Path:
        return self.folder("reports") / f"{study_id}.html"

    def folder(self, name: str = "") -> Path:
        """A folder of the home, made if need be. A new home is private to its owner."""
        try:
            self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.home / name).mkdir(exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"cannot write to {self.home} ({error.strerror}); set PATENCY_HOME to a folder "
                "that you can write to"
            ) from None
        return self.home / name
