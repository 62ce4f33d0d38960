"""Tries each remedy on sampled rows before it is offered, and completes it if more is needed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from pcakit.options import get_declarations
from pcakit.options.field import validate_option
from pcakit.options.reading import ReadingOptions
from pcakit.runtime.advice import Advice, Remedy
from pcakit.runtime.errors import PcakitError

_MAX_DEPTH = 5
_MAX_TRIAL_COUNT = 24


@contextmanager
def verify_remedies(
    options: ReadingOptions, read_sample: Callable[[ReadingOptions], None] | None
) -> Iterator[None]:
    """Replace the remedies of an error by those with which `read_sample`, if any, succeeds."""
    try:
        yield
    except PcakitError as error:
        if not error.remedies or read_sample is None:
            raise
        trials = _Trials(options, read_sample, error.remedies)
        results = [trials.complete_remedy(remedy, [error.cause]) for remedy in error.remedies]
        remedies = tuple(result for result in results if isinstance(result, Remedy))
        failure = results[0]
        if isinstance(failure, PcakitError) and not remedies and not _is_alike(failure, error):
            # The next problem needs the user's attention first.
            cause = f"{error.cause} After that: {failure.cause}"
            raise PcakitError(cause, hint=failure.advice.hint) from None
        error.advice = Advice(error.advice.hint, remedies)
        raise


def _is_alike(first: PcakitError, second: PcakitError) -> bool:
    return first.cause == second.cause or first.advice.hint == second.advice.hint != ""


class _Trials:
    def __init__(
        self,
        options: ReadingOptions,
        read_sample: Callable[[ReadingOptions], None],
        alternatives: Sequence[Remedy],
    ) -> None:
        self._options, self._read_sample, self._count = options, read_sample, 0
        self._alternatives = alternatives

    def complete_remedy(self, remedy: Remedy, causes: list[str]) -> Remedy | PcakitError:
        """`remedy` with the first remedy of each further error; or the error that remains."""
        self._count += 1
        declarations = get_declarations(ReadingOptions)
        try:
            changes = {key: validate_option(key, declarations[key], remedy[key]) for key in remedy}
            self._read_sample(replace(self._options, **changes))
        except PcakitError as error:
            if error.cause in causes or len(causes) >= _MAX_DEPTH:
                return error
            for further in error.remedies:
                if self._count >= _MAX_TRIAL_COUNT:
                    break
                if further in self._alternatives:  # the two would contradict each other
                    continue
                combined = Remedy(remedy.purpose, **(remedy | further))
                result = self.complete_remedy(combined, [*causes, error.cause])
                if isinstance(result, Remedy):
                    return result
            return error
        return remedy
