"""Erasing a person."""

from fastapi import APIRouter
from pydantic import Field

from dashboards.api.fields import Body
from dashboards.context import Admin, Transaction
from storage.privacy import erasure
from upstander.core.post import Id

router = APIRouter(tags=["Privacy"])


class Person(Body):
    platform: Id
    author_id: Id
    names: list[Id] = Field([], max_length=20, description="Any beyond those in their stored posts.")


@router.post("/erasures")
async def erase_person(actor: Admin, tx: Transaction, body: Person) -> erasure.Erasure:
    """Remove a person's text and name from every table. It cannot be undone."""
    return await erasure.erase(tx, actor, body.platform, body.author_id, body.names)
