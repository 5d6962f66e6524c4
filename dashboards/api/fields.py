"""The types that requests share."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from storage.paging import Paging
from storage.review.queue import Filters
from upstander.core.post import storable

Remark = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(storable)]
Secret = Annotated[str, Field(min_length=1, max_length=256)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class QueueQuery(Filters, Paging):
    pass
