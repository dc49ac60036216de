"""`@task.rowgate`: a task's arguments and result are validated from its type hints, and travel as plain JSON."""

from __future__ import annotations

import inspect
import sys
from annotationlib import Format
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, ClassVar, get_args, get_origin

from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk.bases.decorator import DecoratedOperator, task_decorator_factory

from rowgate.airflow.failures import bad_data
from rowgate.errors import ContractError, DataFailed
from rowgate.models.annotations import Annotations

if TYPE_CHECKING:
    from airflow.sdk import Context

    from rowgate.report import Report


def rowgate_task(python_callable: Callable[..., Any] | None = None, **kwargs: Any) -> Any:
    """Takes the arguments of `@task`, and `retry_on_failure`."""
    frame = sys._getframe(1)

    def decorate(function: Callable[..., Any]) -> Any:
        annotations, plain = Annotations(function, frame), getattr(function, "__func__", function)
        plain._rowgate_annotations = annotations  # type: ignore[union-attr]
        # Airflow asks for the signature often, in a way that evaluates every hint unless the function has this.
        plain.__signature__ = inspect.signature(plain, annotation_format=Format.FORWARDREF)  # type: ignore[union-attr]
        options = dict(kwargs)
        if options.get("multiple_outputs") is None:
            try:
                options["multiple_outputs"] = _is_mapping(annotations.resolved("return"))
            except ContractError:
                options |= {"multiple_outputs": False, "infer_outputs": True}
        return task_decorator_factory(function, decorated_operator_class=RowgateTaskOperator, **options)

    return decorate if python_callable is None else decorate(python_callable)


def _is_mapping(hint: Any) -> bool:
    origin = get_origin(hint) or hint
    return isinstance(origin, type) and issubclass(origin, Mapping)


class RowgateTaskOperator(DecoratedOperator, PythonOperator):
    custom_operator_name = "@task.rowgate"
    template_fields: Sequence[str] = PythonOperator.template_fields
    template_fields_renderers: ClassVar[dict[str, str]] = PythonOperator.template_fields_renderers

    def __init__(
        self,
        *,
        python_callable: Callable[..., Any],
        op_args: Any,
        op_kwargs: Any,
        retry_on_failure: bool = True,
        show_return_value_in_logs: bool = False,  # it may hold sensitive fields
        infer_outputs: bool = False,  # if the result's hint could not be read where the function is defined
        **kwargs: Any,
    ) -> None:
        call = {"python_callable": python_callable, "op_args": op_args, "op_kwargs": op_kwargs}
        super().__init__(kwargs_to_upstream=call, show_return_value_in_logs=show_return_value_in_logs, **call, **kwargs)
        self.retry_on_failure, self._infer_outputs = retry_on_failure, infer_outputs

    def execute(self, context: Context) -> Any:
        from pydantic import ValidationError

        from rowgate.models.hint_reports import construction_report
        from rowgate.models.hints import write_unhinted

        signature, owner = self._annotations.signature, f"the task {self.task_id}"
        # Before the function runs, so that a hint that cannot be used stops it before it has done anything.
        returns = None if signature.return_annotation is signature.empty else self._hint("return")
        if self._infer_outputs:
            self.multiple_outputs = _is_mapping(self._annotations.resolved("return"))
        self._guarded(self._read_arguments, signature, context)
        try:
            result = super().execute(context)
        except ValidationError as failure:  # whose own message quotes the values
            report = construction_report(failure, owner, self._has_sensitive_hints(signature))
            raise self._failure(report).with_traceback(failure.__traceback__) from None
        if returns is None:
            return self._guarded(write_unhinted, result, "result", owner)
        return self._guarded(returns.write, result)

    def _read_arguments(self, signature: inspect.Signature, context: Context) -> None:
        """Of what Airflow fills in from the context, only `params` is among them, if its hint is a model."""
        from rowgate.models.importing import is_model

        parameters = list(signature.parameters.values())
        by_place = [one for one in parameters if one.kind not in (one.KEYWORD_ONLY, one.VAR_KEYWORD)]
        by_name = {one.name: one for one in parameters if one.kind not in (one.POSITIONAL_ONLY, one.VAR_POSITIONAL)}
        other_names = next((one for one in parameters if one.kind is one.VAR_KEYWORD), None)

        def read(parameter: inspect.Parameter | None, value: Any) -> Any:
            if parameter is None or parameter.annotation is parameter.empty:
                return value
            lazy = isinstance(value, Sequence) and type(value).__module__.startswith("airflow.")  # a mapped task's
            return self._hint(parameter.name).read(list(value) if lazy else value)

        self.op_args = [read(by_place[min(at, len(by_place) - 1)], value) for at, value in enumerate(self.op_args)]
        self.op_kwargs = {name: read(by_name.get(name, other_names), value) for name, value in self.op_kwargs.items()}
        given = signature.bind_partial(*self.op_args, **self.op_kwargs).arguments
        if "params" in by_name and "params" not in given:
            hint = None
            with suppress(ContractError):
                hint = self._annotations.resolved("params")
            if any(map(is_model, (hint, *get_args(hint)))):
                self.op_kwargs["params"] = read(by_name["params"], dict(context["params"]))

    def _has_sensitive_hints(self, signature: inspect.Signature) -> bool:
        from rowgate.models.secrecy import holds_secret

        hints = []
        for name in ("return", *signature.parameters):
            with suppress(ContractError):
                hints.append(self._annotations.resolved(name))
        return any(holds_secret(hint, in_models=True) for hint in hints)

    def _hint(self, name: str) -> Any:
        from rowgate.models.hints import Hint

        hint = self._annotations.resolved(name)
        return Hint("result" if name == "return" else name, hint, f"the task {self.task_id}")

    @property
    def _annotations(self) -> Annotations:
        return getattr(self.python_callable, "_rowgate_annotations", None) or Annotations(self.python_callable)

    def _guarded(self, step: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return step(*arguments)
        except DataFailed as failure:
            report = failure.report
        assert report is not None
        raise self._failure(report)

    def _failure(self, report: Report) -> Exception:
        self.log.error("%s", report)
        return bad_data(report, self.retry_on_failure)
