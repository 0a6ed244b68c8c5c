"""The name of a method, as `--methods` takes it and as logs and reports store it."""

from typing import NamedTuple, Self


class MethodId(NamedTuple):
    """`debate`, or with a variant `solo:doctor`, `merged:slerp` or `direct:merged:slerp`."""

    name: str
    variant: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        name, _, variant = text.partition(":")
        return cls(name, variant)

    @property
    def solo_agent_id(self) -> str | None:
        """The persona id of a `solo` method, or None for any other method."""
        return self.variant if self.name == "solo" else None

    def __str__(self) -> str:
        return f"{self.name}:{self.variant}" if self.variant else self.name
