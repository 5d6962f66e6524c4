"""Learning from decisions, and trying, promoting and rolling back what was learnt."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from dashboards.api.fields import Body
from dashboards.context import Admin, Transaction
from storage.learning import adapters, shadow
from storage.paging import Serial

router = APIRouter(prefix="/models", tags=["Learning"])


class Requested(BaseModel):
    id: int


class Placement(Body):
    state: Literal["shadow", "live", "candidate"]


@router.get("")
async def list_models(actor: Admin, tx: Transaction) -> list[adapters.Run]:
    """Newest first."""
    return await adapters.everything(tx)


@router.post("", status_code=202)
async def start_learning(actor: Admin, tx: Transaction) -> Requested:
    """A worker learns from the stored corrections and decisions. Nothing changes until you make it live."""
    return Requested(id=await adapters.request(tx, actor))


@router.put("/{model_id}/state", status_code=204)
async def place_model(actor: Admin, tx: Transaction, model_id: Serial, body: Placement) -> None:
    """Every worker uses a live model from its next batch."""
    await adapters.move(tx, actor, model_id, adapters.State(body.state))


@router.post("/{model_id}/roll-back", status_code=204)
async def roll_back(actor: Admin, tx: Transaction, model_id: Serial) -> None:
    await adapters.roll_back(tx, actor, model_id)


@router.get("/{model_id}/shadow")
async def read_shadow(actor: Admin, tx: Transaction, model_id: Serial) -> shadow.Comparison:
    return await shadow.comparison(tx, model_id)
