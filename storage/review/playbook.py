"""The actions that a decision may carry and the policies that it may cite, which admins edit."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, StringConstraints
from sqlalchemy import Select, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from storage.accounts import audit
from storage.tables import action_types, policies
from upstander.core.access import Actor
from upstander.core.errors import ConflictError, NotFoundError
from upstander.core.incident import Severity
from upstander.core.policy import Harm
from upstander.core.post import storable

Key = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,39}$", description="Small letters, digits, - and _.")]
_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(storable)]
_Name = Annotated[_Words, Field(max_length=64)]
_Sentences = Annotated[_Words, Field(max_length=300)]


class ActionType(BaseModel, extra="forbid"):
    id: Key
    name: _Name
    applies_to: Literal["post", "person"]
    supportive: bool = Field(False, description="It helps somebody, so it cites no policy.")
    notice: _Sentences = Field(description="Tells the person what was done. It begins the statement.")
    suggested_from: Severity | None = Field(
        None, description="The lowest severity at which it is pre-selected."
    )
    enabled: bool = True


class Policy(BaseModel, extra="forbid"):
    id: Key
    name: _Name
    rule: _Sentences = Field(description="What it forbids, in words for the person who broke it.")
    harms: list[Harm] = Field([], description="It is pre-selected for posts with any of these.")
    enabled: bool = True


Entry = ActionType | Policy
LISTS: dict[str, type[Entry]] = {"actions": ActionType, "policies": Policy}
_KINDS = {ActionType: (action_types, "action_type"), Policy: (policies, "policy")}


class Playbook(BaseModel):
    actions: list[ActionType]
    policies: list[Policy]

    def in_use(self) -> "Playbook":
        return Playbook(
            actions=[a for a in self.actions if a.enabled], policies=[p for p in self.policies if p.enabled]
        )

    def policy_for(self, harms: Collection[Harm]) -> Policy | None:
        """The first that names one of the harms, else the first that names none."""
        named = (policy for policy in self.policies if any(harm in harms for harm in policy.harms))
        general = (policy for policy in self.policies if not policy.harms)
        return next(named, None) or next(general, None) or next(iter(self.policies), None)


async def read(connection: AsyncConnection) -> Playbook:
    lists = {}
    for name, kind in LISTS.items():
        lists[name] = [row._asdict() for row in await connection.execute(_entries(kind))]
    return Playbook.model_validate(lists)


async def put(connection: AsyncConnection, actor: Actor, entry: Entry, *, replace: bool = True) -> None:
    (table, name), values = _KINDS[type(entry)], entry.model_dump(mode="json")
    add = insert(table).values(values)
    save = add.on_conflict_do_update(index_elements=["id"], set_=values)
    if not (await connection.execute(save if replace else add.on_conflict_do_nothing())).rowcount:
        raise ConflictError("Another entry already has that code.")
    await audit.record(connection, actor, f"{name}.changed", None, **values)


async def change(
    connection: AsyncConnection, actor: Actor, kind: type[Entry], key: str, fields: Mapping[str, object]
) -> None:
    query = _entries(kind).filter_by(id=key).with_for_update()
    if (old := (await connection.execute(query)).first()) is None:
        raise NotFoundError("There is no such entry.")
    await put(connection, actor, kind.model_validate({**old._asdict(), **fields, "id": key}))


def _entries(kind: type[Entry]) -> Select[*tuple[Any, ...]]:
    table, _ = _KINDS[kind]
    return select(*(table.c[name] for name in kind.model_fields)).order_by(table.c.position)
