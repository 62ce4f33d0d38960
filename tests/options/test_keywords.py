"""The signatures that editors see agree with the declarations."""

import inspect
import typing

import pytest

import pcakit
from pcakit import options
from pcakit.options import GROUP_TITLES, Options

FUNCTIONS = [
    (pcakit.fit, options.FIT),
    (pcakit.analyze, options.ANALYZE),
    (pcakit.explain, options.EXPLAIN),
    (pcakit.fit_kernel, options.KERNEL),
    (pcakit.regress, options.REGRESS),
    (pcakit.monitor, options.MONITOR),
    (pcakit.from_matrix, options.MATRIX),
    (pcakit.Model.transform, options.TRANSFORM),
    (pcakit.Model.screen, options.TRANSFORM),
]


@pytest.mark.parametrize(("function", "entry_point"), FUNCTIONS)
def test_each_option_is_in_the_signature_once(function, entry_point):
    *explicit, variadic = inspect.signature(function).parameters.values()
    (keywords,) = typing.get_args(variadic.annotation)
    names = [item.name for item in explicit if item.name in entry_point.declarations]
    assert sorted([*names, *keywords.__optional_keys__]) == sorted(entry_point.declarations)


def test_each_group_has_a_title():
    assert set(GROUP_TITLES) == set(Options.__bases__)
