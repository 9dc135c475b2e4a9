"""The `--set items.KEY=VALUE` settings that say how a file is read."""

from typing import Any, Literal

from pydantic import Field, field_validator

from tasks.parts.settings import Settings

SET = "--set items."
PARTS = ("question", "options", "answer", "distractors", "passage", "id", "domain", "arguments")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";"}


class ReadingSettings(Settings):
    """`None` leaves a choice to the reader. For a column, "none" says that there is none."""

    question: str | None = Field(default=None, description="the question's column")
    options: str | None = Field(default=None, description="a column of lists, or several columns")
    answer: str | None = Field(default=None, description="the key's column")
    distractors: str | None = Field(default=None, description="the columns of wrong answers")
    passage: str | None = Field(default=None, description="the column shown before the question")
    id: str | None = Field(default=None, description="the id's column")
    domain: str | None = Field(default=None, description="the domain's column")
    arguments: str | None = Field(
        default=None, description="a column of objects, or the columns SOUND,FLAWED[,ITS ANSWER]"
    )
    keys: Literal["letter", "text", "from-0", "from-1"] | None = Field(
        default=None, description="how a key names its option"
    )
    decimal: Literal["point", "comma"] | None = Field(
        default=None, description="the decimal mark of open answers"
    )
    encoding: str | None = Field(default=None, description="of a text file, such as cp1251")
    separator: str | None = Field(default=None, description="of a CSV file: a character, or tab")
    sheet: str | None = Field(default=None, description="a sheet's name, or * for all")

    @field_validator(*PARTS, "sheet", mode="before")
    @classmethod
    def _as_text(cls, given: Any) -> Any:
        """A config file or Python may give a number, or a list of columns."""
        if isinstance(given, list | tuple):
            return ",".join(map(str, given))
        return str(given) if type(given) is int else given

    @field_validator("arguments")
    @classmethod
    def _up_to_three(cls, written: str | None) -> str | None:
        if written and written.count(",") > 2:
            raise ValueError("give one column of objects, or the columns SOUND,FLAWED[,ITS ANSWER]")
        return written

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode("utf-8" if name is None else name)
        except (LookupError, ValueError):
            raise ValueError("give an encoding such as utf-8, cp1252 or shift-jis") from None
        return name

    @field_validator("separator")
    @classmethod
    def _one_character(cls, written: str | None) -> str | None:
        if written is None:
            return None
        separator = _SEPARATOR_NAMES.get(written.lower(), written)
        if len(separator) != 1 or separator in ' "\r\n\0':
            raise ValueError("give one character, such as ';', or the word tab")
        return separator
