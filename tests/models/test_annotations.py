"""Hints that Python evaluates late: they name what is defined further down, or only for type checkers."""

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretStr

import rowgate as rg
from rowgate.models.annotations import Annotations, without_aliases
from rowgate.models.hints import Hint
from rowgate.models.secrecy import holds_secret

if TYPE_CHECKING:
    from decimal import Decimal

type Count = Annotated[int, Field(gt=0)]
type Many[T] = Iterator[T]
type Swapped[A, B] = dict[B, A]
type Same[T] = T
type Tree = list[Tree] | int
type Price = Decimal


def test_each_hint_is_read_on_its_own():
    def function(
        price: Decimal, prices: list[Price], lines: list[Line] | None
    ) -> Annotated[int, AfterValidator(twice)]:
        pass

    annotations = Annotations(function)

    class Line(BaseModel):
        count: int

    def twice(value):
        return value * 2

    assert annotations.resolved("lines") == list[Line] | None
    assert Hint("n", annotations.resolved("return"), "a test").read(2) == 4
    for name in ("price", "prices"):
        with pytest.raises(rg.ContractError, match=rf"hint of {name} in function .*'Decimal'.*outside TYPE_CHECKING"):
            annotations.resolved(name)


def test_a_name_keeps_the_value_that_it_had_in_a_loop():
    found = []
    for kind in (int, str):

        def function(value: kind, quoted: "kind", price: Decimal):  # noqa: UP037
            pass

        found.append(Annotations(function, sys._getframe()))
    assert [(one.resolved("value"), one.resolved("quoted")) for one in found] == [(int, int), (str, str)]


@pytest.mark.parametrize(
    ("hint", "plain"),
    [
        (list[Count] | None, list[Count.__value__] | None),
        (Many[Same[str]], Iterator[str]),
        (Swapped[int, str], dict[str, int]),
        (Annotated[Same[int], "note"], Annotated[int, "note"]),
        (tuple[Same[int], ...], tuple[int, ...]),
        (Literal["Count"], Literal["Count"]),
        (Tree, list[Tree] | int),
    ],
)
def test_an_alias_is_its_value(hint, plain):
    assert without_aliases(hint) == plain


def test_a_model_may_name_a_later_one():
    class Order(BaseModel):
        lines: list[Line]
        count: Count

    class Line(BaseModel):
        code: Annotated[SecretStr, Field(min_length=20)]

    assert holds_secret(Order, in_models=True)
    report = rg.check([{"lines": [{"code": "top-secret"}], "count": 0}], Order)
    assert {check.column for check in report.tables[0].checks if check.status == "failed"} == {"lines", "count"}
    assert "top-secret" not in report.to_json()


@pytest.mark.parametrize("hint", ["Decimal", "Price"])
def test_a_model_that_names_what_only_type_checkers_import_says_so(hint):
    class Direct(BaseModel):
        price: Decimal

    class Aliased(BaseModel):
        price: Price

    model = Direct if hint == "Decimal" else Aliased
    for use in (lambda: rg.check([{"price": 1}], model), lambda: Hint("order", model, "a test")):
        with pytest.raises(rg.ContractError, match=r"'Decimal' is not defined.*outside TYPE_CHECKING"):
            use()
