"""Resolves a function's type hints one at a time, since another may name what is imported only for type checkers."""

import inspect
import operator
from annotationlib import Format, call_annotate_function
from collections import ChainMap
from collections.abc import Callable
from functools import reduce
from types import CellType, FrameType, FunctionType, SimpleNamespace
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

from rowgate.errors import ContractError
from rowgate.wording import first_line


class Annotations:
    """A name means what it did when this was made, as in a loop. One that had no value yet is looked up when asked."""

    def __init__(self, function: Callable[..., Any], frame: FrameType | None = None) -> None:
        """`frame` is where the function is defined. A hint in quotes does not see the names there by itself."""
        self.signature = inspect.signature(function, annotation_format=Format.FORWARDREF)
        self._function = inspect.unwrap(function)
        self._globals: dict[str, Any] = getattr(self._function, "__globals__", {})
        local = frame.f_locals if frame and frame.f_locals is not frame.f_globals else {}
        self._locals = ChainMap(dict(local), local)
        self._annotate = None
        try:
            getattr(self._function, "__annotations__", None)  # which keeps them, if all can be evaluated
        except Exception:
            self._annotate = _pinned(self._function.__annotate__)

    def resolved(self, name: str) -> Any:
        """The hint of a parameter, or of "return". Raises ContractError."""
        written = self.signature.return_annotation if name == "return" else self.signature.parameters[name].annotation
        try:
            if self._annotate:
                written = call_annotate_function(self._annotate(), Format.FORWARDREF).get(name, written)
            holder = SimpleNamespace(__annotations__={name: written})
            return without_aliases(get_type_hints(holder, self._globals, dict(self._locals), include_extras=True)[name])
        except (NameError, AttributeError, TypeError, SyntaxError) as error:
            whose = f"{'the result' if name == 'return' else name} in {getattr(self._function, '__name__', 'a call')}"
            raise ContractError(f"The type hint of {whose} cannot be read: {why_unreadable(error)}") from None


def why_unreadable(error: Exception) -> str:
    advice = " Define or import it earlier, outside TYPE_CHECKING." if isinstance(error, NameError) else ""
    return f"{first_line(error).removesuffix('.')}.{advice}"


def _pinned(annotate: Any) -> Callable[[], Any]:
    """Makes copies of an `__annotate__` function, in which the names that have a value now keep it."""
    code, module = annotate.__code__, annotate.__globals__
    known = {name: module[name] for name in code.co_names if name in module}
    cells = tuple(cell if cell == CellType() else CellType(cell.cell_contents) for cell in annotate.__closure__ or ())
    return lambda: FunctionType(code, module | known, closure=cells)


def without_aliases(hint: Any, inside: tuple[Any, ...] = ()) -> Any:
    """With its value in place of each `type X = ...`, except where X is part of itself."""
    origin, arguments = get_origin(hint), get_args(hint)
    alias = origin or hint
    if isinstance(alias, TypeAliasType):
        if alias in inside:
            return hint
        value, given = alias.__value__, dict(zip(alias.__type_params__, arguments, strict=False))
        if any(value is parameter for parameter in given):
            value = given[value]
        elif given and get_origin(value) and value.__parameters__:
            value = value[tuple(given.get(parameter, parameter) for parameter in value.__parameters__)]
        elif given:  # such as a generic model, whose parameters only Pydantic can fill in
            return hint
        return without_aliases(value, (*inside, alias))
    parts = tuple(without_aliases(part, inside) for part in arguments)
    if all(map(operator.is_, parts, arguments, strict=True)):
        return hint
    return reduce(operator.or_, parts) if origin is Union else origin[parts]
