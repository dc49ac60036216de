"""Where dataframely's constraints mean something else than a contract's."""

import sys
from typing import Any, ClassVar

from rowgate.contract import constraints
from rowgate.contract.constraints import Constraint, Meaning, Subject
from rowgate.expressions import functions, types
from rowgate.expressions.tree import Expr, compare, literal
from rowgate.wording import plural


class _SparingNan(Constraint):
    """A bound that NaN meets."""

    breaks: ClassVar[str]

    def meaning(self, subject: Subject) -> Meaning:
        plain = super().meaning(subject)
        return Meaning(compare(self.breaks, subject.value, subject.literal(self.value)), plain.expected, plain.problem)


class FloatMinimum(_SparingNan, constraints.Minimum):
    breaks = "lt"


class FloatExclusiveMinimum(_SparingNan, constraints.ExclusiveMinimum):
    breaks = "le"


class FloatMaximum(_SparingNan, constraints.Maximum):
    breaks = "gt"


class FloatExclusiveMaximum(_SparingNan, constraints.ExclusiveMaximum):
    breaks = "ge"


class _OnlyInDataframely(Constraint):
    def as_native(self) -> Any:
        return None


class _Bytes(_OnlyInDataframely):
    breaks: ClassVar[str]
    words: ClassVar[tuple[str, str]]

    def meaning(self, subject: Subject) -> Meaning:
        expected = f"{self.words[0]} {plural(self.value, 'byte')}"
        fails = compare(self.breaks, Expr("bytes", types.INTEGER, (subject.value,)), literal(self.value))
        return Meaning(fails, expected, f"is too {self.words[1]} (expected {expected})")


class MinBytes(_Bytes, constraints.MinLength):
    breaks, words = "lt", constraints.MinLength.words


class MaxBytes(_Bytes, constraints.MaxLength):
    breaks, words = "gt", constraints.MaxLength.words


class NotNan(_OnlyInDataframely):
    def meaning(self, subject: Subject) -> Meaning:
        return Meaning(compare("ne", subject.value, subject.value), "no NaN", "is not a number")


class NotInfinite(_OnlyInDataframely):
    def meaning(self, subject: Subject) -> Meaning:
        size = functions.FUNCTIONS["ABS"](Expr("cast", types.FLOAT, (subject.value,)))
        return Meaning(compare("gt", size, literal(sys.float_info.max)), "no infinity", "is infinite")


class UniqueWithNulls(constraints.Unique):
    nulls_differ = False
