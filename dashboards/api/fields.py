"""The types that requests share."""

from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints, model_validator

from storage.paging import Paging, Serial
from storage.review.queue import Filters
from upstander.core.post import Id, storable

Remark = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(storable)]
Reason = Annotated[Remark, Field(max_length=500, description="It goes out with the alert.")]
Platforms = Annotated[list[Id], Field(max_length=100, description="Empty for all.")]
Secret = Annotated[str, Field(min_length=1, max_length=256)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Seen(Body):
    version: Serial


class PostOrPerson(Body):
    author_id: Id | None = None
    post_id: Id | None = Field(None, description="A post or, for a role, the author of an anonymous one.")

    @model_validator(mode="after")
    def _one(self) -> Self:
        if (self.author_id is None) == (self.post_id is None):
            raise ValueError("give either author_id or post_id")
        return self


class QueueQuery(Filters, Paging):
    pass


class Read(Seen):
    read_version: Serial | None = Field(
        None,
        description="The version up to which you have read the posts. Needed after a refusal for new ones.",
    )
