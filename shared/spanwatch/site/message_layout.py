"""How a source's messages are laid out. `docs/messages.md` has examples."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from spanwatch.common.settings import Settings

MAX_PATH = 2000  # characters


def _valid_path(text: str) -> str:
    import jmespath

    try:
        jmespath.compile(text)
    except (ValueError, RecursionError) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise ValueError(f"this is not JMESPath: {cause}") from None
    return text


def _as_texts(value: Any) -> Any:
    given = value if isinstance(value, list | tuple) else [value]
    return [str(each) if isinstance(each, int) else each for each in given]


Path = Annotated[str, Field(max_length=MAX_PATH), AfterValidator(_valid_path)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
Choices = Annotated[Texts, Field(min_length=1)]
Selector = Annotated[dict[str, Choices], Field(min_length=1)]  # by tag, `measurement` or `field`


class MessageLayout(Settings):
    """The keys of a layout that concern JSON and line protocol."""

    path: Path | None = None  # to the readings in a JSON message
    tags: Texts = ()  # keys that tell sensors apart, beyond the usual ones
    series: dict[str, Selector] = Field(default_factory=dict)  # that feeds each channel

    def __hash__(self) -> int:
        return hash((self.path, *sorted(self.series)))
