"""Settings, from UPSTANDER_* variables and then a TOML file. docs/operating.md describes each."""

import logging
import os
import tomllib
from difflib import get_close_matches
from functools import cache as once
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from upstander.core.errors import UpstanderError, explain
from upstander.core.home import Home, default_cache, default_home
from upstander.core.read_options import ReadOptions

log = logging.getLogger(__name__)
_PREFIX = "UPSTANDER_"
CONFIG_VARIABLE = "UPSTANDER_CONFIG"
DEFAULT_CONFIG = Path("upstander.toml")
Place = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


def _listed(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, extra="forbid")

    home: Place = Field(default_factory=default_home)
    cache: Place = Field(default_factory=default_cache)
    database_url: SecretStr | None = None
    kafka: str | None = None
    kafka_tls: bool | None = None
    kafka_ca_file: Place | None = None
    kafka_cert_file: Place | None = None
    kafka_key_file: Place | None = None
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    topic_prefix: str = Field("upstander", pattern=r"^[A-Za-z0-9._-]{1,200}$")
    partitions: int = Field(6, ge=1)
    topics: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")], ReadOptions] = {}
    mastodon_token: SecretStr | None = None
    follow_timeout_seconds: float = Field(60, gt=0, le=120)

    batch_size: int = Field(1000, ge=1, le=1000)
    batch_seconds: float = Field(0.1, gt=0, le=30)
    stall_seconds: float = Field(600, gt=0)
    ready_seconds: float = Field(120, gt=0)
    log_format: Literal["text", "json"] = "text"

    context_hours: float = Field(72, gt=0, le=1_000_000)
    incident_days: float = Field(180, gt=0, le=40_000)
    low_incident_days: float = Field(30, gt=0, le=40_000)
    replay_days: float = Field(30, gt=0, le=400)
    dead_letter_days: float = Field(30, gt=0, le=40_000)
    topic_days: float | None = Field(None, gt=0, le=40_000)

    console_url: str | None = Field(None, pattern=r"^https?://[^/?#\s]+/?$")
    oidc_issuer: str | None = Field(None, pattern=r"^(https://|http://(127\.0\.0\.1|localhost)[:/])\S+$")
    oidc_client_id: str | None = None
    oidc_client_secret: SecretStr | None = None
    oidc_name_claim: str = "email"
    lease_minutes: float = Field(10, gt=0, le=1440)
    posts_per_minute: int = Field(120_000, ge=1)
    reports_per_minute: int = Field(600, ge=1)
    scores_per_minute: int = Field(1200, ge=1)
    quiet_alerts: bool = False
    allowed_networks: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_listed)] = []

    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    engine: Literal["auto", "plain"] = "auto"
    compact_only: bool = False
    second_opinions: Literal["auto", "unsure", "all"] = "auto"
    models: Place | None = None

    java: Place | None = None
    kafka_jars: Place | None = None
    postgres_programs: Place | None = None

    @model_validator(mode="after")
    def _known_variables(self) -> Self:
        for variable in os.environ:
            if variable.upper().startswith(_PREFIX):
                _warn_of(variable)
        return self

    @model_validator(mode="after")
    def _whole_credentials(self) -> Self:
        if (self.kafka_username is None) != (self.kafka_password is None):
            raise ValueError("set both kafka_username and kafka_password, or neither")
        if (
            len({value is None for value in (self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret)})
            > 1
        ):
            raise ValueError("set oidc_issuer, oidc_client_id and oidc_client_secret together")
        return self

    @model_validator(mode="after")
    def _readable_topics(self) -> Self:
        if any(reading.format not in (None, "json", "jsonl", "lines") for reading in self.topics.values()):
            raise ValueError("a topic's format is json or lines")
        if self.topics.keys() & {f"{self.topic_prefix}.flagged", f"{self.topic_prefix}.alerts"}:
            raise ValueError("topics cannot name Upstander's own flagged or alerts topic")
        return self

    def require_room(self) -> None:
        """For the servers that `up` runs in the home folder."""
        if not (self.kafka and self.database_url) and (home := Home(self.home)).addresses():
            home.require_room()

    def kafka_address(self) -> str:
        return self.kafka or self._recorded("kafka", "UPSTANDER_KAFKA")

    def database_address(self) -> str:
        if self.database_url:
            return self.database_url.get_secret_value()
        return self._recorded("database_url", "UPSTANDER_DATABASE_URL")

    def console_address(self) -> str:
        """Where people reach the console, for links."""
        return (self.console_url or self._recorded("console", "UPSTANDER_CONSOLE_URL")).rstrip("/")

    def known_console_address(self) -> str | None:
        try:
            return self.console_address()
        except UpstanderError:
            return None

    def _recorded(self, name: str, variable: str) -> str:
        if address := Home(self.home).addresses().get(name):
            return address
        raise UpstanderError(f"Nothing is running in {self.home}. Start `upstander up`, or set {variable}.")


class _OverFile(Settings):
    """Its arguments are a file's values, which variables override."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings


@once
def _warn_of(variable: str) -> None:
    """Warn, once, if a variable has our prefix and is no setting."""
    known = [CONFIG_VARIABLE, *(f"{_PREFIX}{name.upper()}" for name in Settings.model_fields)]
    if variable.upper() not in known:
        [nearest] = get_close_matches(variable.upper(), known, n=1, cutoff=0)
        log.warning("%s is not a setting, and is ignored. Did you mean %s?", variable, nearest)


def load_settings() -> Settings:
    named = os.environ.get(CONFIG_VARIABLE)
    path = Path(named) if named else DEFAULT_CONFIG
    try:
        return _OverFile(**(tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}))
    except ValidationError as error:
        raise UpstanderError(f"Bad setting: {explain(error)}") from None
    except (OSError, ValueError) as error:
        raise UpstanderError(f"The settings file {path} cannot be read: {error}") from error
