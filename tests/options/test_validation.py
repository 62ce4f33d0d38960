"""Options are validated, and refused where they would have no effect."""

import pickle

import numpy as np
import pytest

import pcakit
from pcakit import PcakitError
from pcakit.options import ANALYZE, FIT, Options, get_declarations
from pcakit.options.compatibility import ENTRY_POINT, parse_conditions

ROWS = np.random.default_rng(0).uniform(1, 2, (30, 4))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"gamma": 2}, "--gamma has no effect without --kernel rbf"),
        ({"kernel": "linear", "gamma": 2}, "--gamma has no effect"),
        ({"kernel": "rbf", "degree": 2}, "--degree has no effect without --kernel polynomial"),
        ({"landmarks": 10}, "--landmarks has no effect"),
        ({"coverage": 0.9}, "--coverage has no effect without --robust"),
        ({"log_offset": 1}, "--log-offset has no effect"),
        ({"smooth_order": 3}, "--smooth-order has no effect"),
        ({"missing": "drop", "impute_rank": 2}, "--impute-rank has no effect"),
        ({"weight_kind": "frequency"}, "--weight-kind has no effect"),
        ({"kernel": "rbf", "robust": True}, "--robust cannot be combined with --kernel"),
        ({"cv": 5}, "--cv has no effect in analyze"),
    ],
)
def test_an_option_with_no_effect_is_refused_and_each_remedy_works(keywords, message):
    with pytest.raises(PcakitError) as error:
        pcakit.analyze(ROWS, **keywords)
    assert message in error.value.render("flags")
    assert "--" not in str(error.value)
    assert error.value.remedies
    for remedy in error.value.remedies:
        assert pcakit.analyze(ROWS, **(keywords | remedy)).findings


def test_a_matrix_takes_no_preprocessing():
    with pytest.raises(PcakitError, match="log= has no effect in from_matrix"):
        pcakit.from_matrix(np.eye(3), n_samples=10, log=True)


def test_an_array_counts_as_set():
    model = pcakit.fit(ROWS, sample_weight=np.full(30, 2), weight_kind="frequency")
    assert model.n_samples == 60


def test_every_condition_names_an_option_and_valid_values():
    declarations = get_declarations(Options)
    for declaration in declarations.values():
        for condition in parse_conditions(declaration.requires + declaration.excludes):
            if condition.name != ENTRY_POINT:
                check = declarations[condition.name].check
                assert [str(check(value)) for value in condition.values] == list(condition.values)


def test_a_misspelt_option_gets_a_suggestion():
    with pytest.raises(PcakitError, match=r"no option 'normalise'.*normalize"):
        Options.from_keywords(FIT, {"normalise": "sum"})


def test_an_error_survives_a_process_boundary():
    with pytest.raises(PcakitError) as error:
        Options.from_keywords(FIT, {"scale": "odd"})
    assert pickle.loads(pickle.dumps(error.value)).render("flags").startswith("--scale odd is not")


@pytest.mark.parametrize(
    "keywords",
    [{}, {"scale": "standard"}, {"log": False}, {"max_variables": 50}, {"normalize": "hellinger"}],
)
def test_the_changed_options_repeat_a_preset_with_its_overrides(keywords):
    options = Options.from_keywords(ANALYZE, {"counts": True, **keywords})
    assert set(options.get_changed()) == {"counts", *keywords}
    assert Options.from_keywords(ANALYZE, options.get_changed()) == options


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        ("regress", {"target": np.arange(4.0)}),
        ("fit_kernel", {"n_components": 2}),
        ("analyze", {"kernel": "rbf"}),
        ("explain", {}),
    ],
)
def test_a_matrix_is_refused_where_rows_are_needed(name, keywords):
    with pytest.raises(PcakitError, match=r"matrix_sample_count= (has no effect|cannot be)"):
        getattr(pcakit, name)(np.corrcoef(ROWS.T), matrix_sample_count=30, **keywords)
