"""The base classes of parameters, bodies and answers, and the field types that they share."""

from collections.abc import Iterable, Mapping
from functools import partial
from operator import is_
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetPydanticSchema, ValidationError
from pydantic_core import core_schema

from viewer.errors import InputError

T = TypeVar("T")

# The upper bound is the largest integer that JavaScript holds exactly.
WholeNumber = Annotated[int, Field(ge=0, le=2**53)]
Limit = Annotated[int, Field(ge=1, le=100_000)]
# For lists whose rows each need further queries.
SmallLimit = Annotated[int, Field(ge=1, le=1_000)]
# True if the parameter is present, whatever its value. List it in `KEEP_EMPTY`.
Flag = Annotated[bool, BeforeValidator(lambda _: True)]
# A field that is left out of the JSON when it is None.
Omittable = Annotated[T | None, Field(exclude_if=partial(is_, None))]


def one_of(choices: Iterable[str]) -> GetPydanticSchema:
    """Annotates a parameter that takes one of these words, in any letter case."""
    schema = core_schema.no_info_before_validator_function(str.lower, core_schema.literal_schema(list(choices)))
    return GetPydanticSchema(lambda _type, _handler: schema)


MachineFilter = Annotated[str | None, Field(description="another machine's name, or `local` for the viewer's own")]


class Params(BaseModel):
    """Query parameters. Unknown names are ignored, and an empty value counts as not given.

    The description of a text field that can be invalid must complete the sentence "NAME must be …".
    """

    # Validators are built at first use, so that the server starts sooner.
    model_config = ConfigDict(defer_build=True, frozen=True)

    KEEP_EMPTY: ClassVar[tuple[str, ...]] = ()
    TRIM: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Raises `InputError` with a sentence that names the first invalid parameter."""
        trimmed = {name: value.strip() if name in cls.TRIM else value for name, value in given.items()}
        try:
            return cls.model_validate({name: text for name, text in trimmed.items() if text or name in cls.KEEP_EMPTY})
        except ValidationError as error:
            name = error.errors()[0]["loc"][0]
            raise InputError(f"{name} must be {_expected(cls.model_json_schema()['properties'][name])}.") from None

    @property
    def given(self) -> dict[str, Any]:
        """The parameters that the request named, for a page to repeat in its forms and links."""
        return self.model_dump(exclude_unset=True, by_alias=True)


def _expected(field: dict[str, Any]) -> str:
    schema = field.get("anyOf", [field])[0]
    if "enum" in schema or "const" in schema:
        return f"one of {', '.join(schema.get('enum') or [schema['const']])}"
    if schema.get("type") == "integer":
        return f"a whole number from {schema['minimum']} to {schema['maximum']}"
    return str(field.get("description", "text"))


class Body(Params):
    """A request's body: the fields of a form or a JSON object or, with another media type, one field, `text`."""

    MEDIA_TYPE: ClassVar[str] = "application/x-www-form-urlencoded"
    MAX_BYTES: ClassVar[int]


class Answer(BaseModel):
    """JSON that we send. Only the declared fields are read from the object behind it."""

    model_config = ConfigDict(defer_build=True, from_attributes=True, serialize_by_alias=True)

    @classmethod
    def of(cls, source: object = None, /, **fields: object) -> Self:
        """Take each field from `fields` if it is there, and else from the attribute of `source`."""
        return cls.model_validate(_Overlay(source, fields) if fields else source)

    def as_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class _Overlay:
    def __init__(self, source: object, fields: dict[str, object]) -> None:
        vars(self).update(fields, _source=source)

    def __getattr__(self, name: str) -> object:
        return getattr(self._source, name)


class ErrorJson(Answer):
    error: str
