"""Where data came from. Every dataset, model, card and report carries this."""

from typing import Literal

from pydantic import BaseModel, ConfigDict


class DataSource(BaseModel):
    """The origin of a dataset, or of the data that trained a model."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    kind: Literal["simulated", "recorded", "unknown"]
    description: str

    def __str__(self) -> str:
        if self.kind == "simulated":
            return f"simulated ({self.description}); not MMGait, and no real people"
        return f"{self.kind} ({self.description})"
