"""Erasing a person."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator, Field

from dashboards.api.fields import Body
from dashboards.context import Admin, Transaction
from storage.privacy import erasure
from upstander.core.post import Id, storable

router = APIRouter(tags=["Privacy"])
Place = Annotated[str, Field(max_length=250), AfterValidator(storable)]


class Person(Body):
    platform: Id
    author_id: Id
    names: list[Id] = Field([], max_length=20, description="Any beyond those in their stored posts.")
    preview: bool = Field(False, description="Say what it would do, and change nothing.")
    also: list[Place] = Field([], max_length=1000, description="Doubtful places that do mean them, or `all`.")


@router.post("/erasures")
async def erase_person(actor: Admin, tx: Transaction, body: Person) -> erasure.Erasure:
    """Remove a person's text and name from every table. It cannot be undone."""
    return await erasure.erase(
        tx, actor, body.platform, body.author_id, body.names, also=body.also, preview=body.preview
    )
