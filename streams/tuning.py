"""A worker's view of what the team has set: each platform's terms, and the adapter that is live."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy.ext.asyncio import AsyncConnection

from detectors.detector import Detector
from detectors.models.adapter import Adapter
from storage.communities import Communities
from storage.learning import adapters
from storage.learning.adapters import State
from upstander.core.community import Community


@dataclass(frozen=True)
class Tuned:
    communities: Mapping[str, Community]
    live: Detector
    shadow: tuple[int, Detector] | None


class Tuning:
    """It is checked before each batch, so a change needs no restart, and no batch mixes two models."""

    def __init__(self, detector: Detector) -> None:
        self.installed, self._communities = detector, Communities()
        self._detectors: dict[int, Detector] = {}

    async def current(self, connection: AsyncConnection) -> Tuned:
        in_use, detectors = await adapters.in_use(connection), {}
        for number in in_use.values():
            detectors[number] = self._detectors.get(number) or self.installed.with_adapter(
                Adapter.model_validate(await adapters.weights(connection, number))
            )
        self._detectors, shadow = detectors, in_use.get(State.SHADOW)
        live = detectors.get(in_use.get(State.LIVE, 0), self.installed)
        return Tuned(
            await self._communities.current(connection), live, (shadow, detectors[shadow]) if shadow else None
        )
