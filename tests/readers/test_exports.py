"""Files in the forms that instruments, survey sites and omics programs write."""

import pytest
from numpy.testing import assert_array_equal

from pcakit.runtime.errors import PcakitError

BY_SAMPLE = [[1, 2, 4], [5, 3, 4], [2, 7, 1]]
ROWS = ("1,5,2", "2,3,7", "4,4,1")
SPECTRA = "Wavelength (nm),a,b\n400,1,5\n402,2,3\n404,4,4\n406,7,1\n"
PAIRED = (
    "a,,b,,\nWavelength (nm),Abs,Wavelength (nm),Abs,\n400,1,400,5,\n402,2,402,3,\n404,4,404,4,\n"
)


@pytest.mark.parametrize(
    ("names", "facts"),
    [
        ("Chr,Start,End,Strand,Length", "1,100,900,+,800"),
        ("Unit,LOD,LOQ (mg/L)", "ppm,0.1,0.3"),
        ("mzmed,rtmed,npeaks", "101.5,50,3"),
        ("baseMean,log2FoldChange,pvalue,padj", "10.5,1.5,0.01,0.2"),
        ("Peptides,Unique peptides,Mol. weight [kDa]", "9,4,52.5"),
    ],
)
def test_facts_about_the_variables_are_not_samples(read, names, facts):
    text = f"gene,{names},a,b,c\n" + "".join(f"g{i},{facts},{row}\n" for i, row in enumerate(ROWS))
    assert_array_equal(read(text, transpose=True).values, BY_SAMPLE)


def test_start_and_end_are_samples_where_there_is_no_chromosome(read):
    text = "gene,start,middle,end\n" + "".join(f"g{i},{row}\n" for i, row in enumerate(ROWS))
    assert_array_equal(read(text, transpose=True).values, BY_SAMPLE)


@pytest.mark.parametrize(
    ("above", "below"),
    [
        (
            '!Series_title,"x"\n\n!Sample_title,"c 1","c 2","t 1"\n!Sample_channel_count,1,1,1\n'
            "!series_matrix_table_begin\n",
            "!series_matrix_table_end\n",
        ),
        ("", "__no_feature,900,800,999\n__too_low_aQual,0,0,0\n"),
    ],
)
def test_lines_around_a_table_of_genes_are_set_aside(read, above, below):
    genes = "".join(f"g{i},{row}\n" for i, row in enumerate(ROWS))
    table = read(f"{above}ID_REF,a,b,c\n{genes}{below}", transpose=True)
    assert_array_equal(table.values, BY_SAMPLE)
    assert list(table.samples) == ["a", "b", "c"]


def test_wavelengths_in_a_column_need_transpose(read):
    with pytest.raises(PcakitError, match="transpose=True"):
        read(SPECTRA)
    assert_array_equal(read(SPECTRA, transpose=True).positions, [400, 402, 404, 406])
    assert read(SPECTRA, id="Wavelength (nm)").variables == ("a", "b")
    assert read(SPECTRA, numeric="Wavelength (nm)").values.shape == (4, 3)
    assert read(SPECTRA.replace("406", "650")).values.shape == (4, 3)


def test_wavelengths_beside_every_spectrum_are_not_samples(read):
    table = read(PAIRED, transpose=True)
    assert_array_equal(table.values, [[1, 2, 4], [5, 3, 4]])
    assert_array_equal(table.positions, [400, 402, 404])
    shifted = PAIRED.replace(",400,", ",401,").replace(",402,", ",403,").replace(",404,", ",405,")
    with pytest.raises(PcakitError, match="Interpolate"):
        read(shifted, transpose=True)


def test_a_qualtrics_export_gives_its_answers(read):
    keys = ",".join(f'"{{""ImportId"":""{key}""}}"' for key in "abcdef")
    table = read(
        "StartDate,Progress,Duration (in seconds),ResponseId,Q1,Q2\n"
        f"Start Date,Progress,Duration (in seconds),Response ID,How glad?,How sad?\n{keys}\n"
        "2024-01-01 10:00,100,55,R_1a,1,4\n2024-01-02 10:00,100,65,R_2b,2,5\n"
        "2024-01-03 10:00,80,75,R_3c,5,1\n"
    )
    assert table.variables == ("Q1", "Q2")
    assert_array_equal(table.values, [[1, 4], [2, 5], [5, 1]])


def test_a_redcap_form_status_is_no_variable(read):
    table = read("record_id,age,task_complete,visit_complete\n1,40,1,2\n2,51,0,0\n3,37,1,2\n")
    assert table.variables == ("age", "task_complete")


@pytest.mark.parametrize("form", ['="{}"', '"=""{}"""', "'{}"])
def test_codes_marked_as_text_are_no_variable(read, form):
    rows = [f"{a},{form.format(code)},{b}" for a, code, b in [(1, "001", 5), (2, "014", 3)]]
    assert read("\n".join(["a,rack,b", *rows])).variables == ("a", "b")


def test_one_name_over_decimal_commas_stops(read):
    text = "mass\n1,5\n2,25\n4,1\n"
    with pytest.raises(PcakitError, match=r"separator='semicolon'.*header='none'"):
        read(text)
    assert_array_equal(read(text, separator="semicolon").values, [[1.5], [2.25], [4.1]])
    assert_array_equal(read(text, header="none").values, [[1, 5], [2, 25], [4, 1]])


def test_long_form_with_a_column_of_limits_stops(read_with_remedy):
    text = "site,analyte,result,LOD\np,Fe,3,0.1\np,Cu,2,0.2\nq,Fe,5,0.1\nq,Cu,1,0.2\n"
    assert read_with_remedy(text)[1].values.tolist() == [[3, 2], [5, 1]]


def test_long_form_with_limits_that_vary_gets_the_hint(read):
    table = read("site,analyte,result,LOD\np,Fe,3,0.1\np,Cu,2,0.2\nq,Fe,5,0.3\nq,Cu,1,0.2\n")
    assert any("long=" in note for note in table.notes)


def test_two_tables_side_by_side_get_a_caution(read):
    text = "s,a,b,,s,a,b\nx,1,5,,p,3,3\ny,2,3,,q,9,1\nz,4,4,,r,2,2\n"
    assert any("side by side" in note for note in read(text).notes)
    same = text.replace("p", "x").replace("q", "y").replace("r", "z")
    assert not any("side by side" in note for note in read(same).notes)


def test_the_wells_of_a_plate_are_not_a_variable(read):
    assert read("Well,Name,a,b\n1,x,20.1,30\n2,y,22.1,31\n3,z,24,29\n").variables == ("a", "b")
