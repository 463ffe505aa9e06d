import zipfile

import pytest

from rxlucid.core.errors import InputError
from rxlucid.core.routes import Route
from rxlucid.drugs import store
from rxlucid.drugs.names import DrugKind, resolve
from rxlucid.drugs.terminology import add_terminology

ATOMS = [
    ("1", "IN", "timolol"),
    ("2", "IN", "zorblaxin"),
    ("3", "SCDC", "timolol 5 MG/ML"),
    ("4", "SCDC", "zorblaxin 1 MG/ML"),
    ("5", "SCD", "timolol 5 MG/ML Ophthalmic Solution"),
    ("5", "SY", 'timolol 0.5 % "eye" solution'),
    ("6", "SCD", "timolol 5 MG/ML / zorblaxin 1 MG/ML Ophthalmic Solution"),
    ("7", "BN", "Quuxol"),
    ("8", "IN", "famotidine"),
    ("9", "BN", "Zantac"),
]
RELATIONS = [
    ("3", "has_ingredient", "1"),
    ("1", "ingredient_of", "3"),
    ("4", "has_ingredient", "2"),
    ("5", "consists_of", "3"),
    ("6", "consists_of", "3"),
    ("6", "consists_of", "4"),
    ("7", "tradename_of", "1"),
    ("9", "tradename_of", "8"),
]
NDCS = [("5", "RXNORM", "00012034501"), ("6", "MTHSPL", "54321-678-90")]
CONCEPTS = [
    ("10", "zorblaxin", "Drug", "RxNorm", "Ingredient", "2"),
    ("11", "warfarin", "Drug", "RxNorm", "Ingredient", "11289"),
    ("12", "warfarin sodium 5 MG Oral Tablet", "Drug", "RxNorm", "Clinical Drug", "855332"),
    ("13", "Zorblaxin 1 MG Oral Tablet by Quux", "Drug", "RxNorm Extension", "Marketed Product", "OMOP1"),
    ("14", 'WRF 5 1/4" pack', "Drug", "NDC", "11-digit NDC", "00056017270"),
    ("15", "Statins, plain", "Drug", "ATC", "ATC 4th", "C10AA"),
    ("16", "Warfarin overdose", "Condition", "SNOMED", "Disorder", "99"),
    ("17", "Warfarin 5mg tablets", "Drug", "dm+d", "VMP", "319735007"),
]


@pytest.fixture(autouse=True)
def knowledge(tmp_path, monkeypatch):
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / "knowledge"))


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


@pytest.fixture
def rrf(tmp_path):
    folder = tmp_path / "RxNorm_full_03022026" / "rrf"
    atoms = [f"{rxcui}|ENG||||||1|1|1||RXNORM|{kind}|{rxcui}|{name}||N||" for rxcui, kind, name in ATOMS]
    write(folder / "RXNCONSO.RRF", [*atoms, "2|ENG||||||1|1|1||ATC|IN|S01EX99|zorblaxin||N||"])
    write(folder / "RXNREL.RRF", (f"{b}||CUI|RO|{a}||CUI|{how}|1||RXNORM||||||" for a, how, b in RELATIONS))
    write(
        folder / "RXNSAT.RRF", (f"{rxcui}|||1|AUI|1|||NDC|{source}|{ndc}|N||" for rxcui, source, ndc in NDCS)
    )
    return folder.parent


def test_rxnorm_codes_are_known_once_added_and_until_removed(rrf):
    assert resolve("rxnorm:5").leftover == ("rxnorm:5",)
    table = add_terminology("rxnorm", rrf)
    assert (table.version, table.details) == ("03022026", {"rxcuis": 9, "names": 5, "ndcs": 2})
    drug = resolve("RxNorm:5")
    assert (drug.input, drug.ingredients, drug.route, drug.atc) == (
        "RxNorm:5",
        ("timolol",),
        Route.OPHTHALMIC,
        ("S01ED01",),
    )
    store.remove("rxnorm")
    assert resolve("RxNorm:5").kind is DrugKind.UNKNOWN


@pytest.mark.parametrize(
    "code",
    [
        "ndc:00012034501",
        "ndc:0012-0345-01",
        "0012-0345-01",
        "ndc:12034501",
        "ndc:0012034501",
        "ndc:00012034599",
    ],
)
def test_an_ndc_in_any_spelling_or_package(rrf, code):
    add_terminology("rxnorm", rrf)
    assert resolve(code).ingredients == ("timolol",)


def test_an_ingredient_or_brand_that_only_the_site_knows(rrf):
    add_terminology("rxnorm", rrf)
    assert resolve("ndc:54321067890").ingredients == ("timolol", "zorblaxin")
    assert resolve("rxnorm:2").atc == ("S01EX99",)
    assert resolve("Quuxol 0.5% eye drops").atc == ("S01ED01",)
    assert not resolve("Quuxol with foobarin").complete
    assert not resolve("timolol 10 mg/25 mg").complete


def test_the_code_of_a_reused_brand_follows_the_terminology(rrf):
    add_terminology("rxnorm", rrf)
    assert resolve("rxnorm:9").ingredients == ("famotidine",)


def test_a_release_as_a_zip_file(rrf, tmp_path):
    with zipfile.ZipFile(tmp_path / "release.zip", "w") as archive:
        for path in rrf.rglob("*.RRF"):
            archive.write(path, f"rrf/{path.name}")
            archive.writestr(f"prescribe/rrf/{path.name}", "")
    add_terminology("rxnorm", tmp_path / "release.zip")
    assert resolve("rxnorm:7").ingredients == ("timolol",)


def test_a_broken_release_is_refused_and_the_old_one_kept(rrf, tmp_path):
    add_terminology("rxnorm", rrf)
    write(rrf / "rrf/RXNREL.RRF", ["1|2|3"])
    with pytest.raises(InputError, match="has 3 fields a line"):
        add_terminology("rxnorm", rrf)
    with pytest.raises(InputError, match="cannot be unpacked"):
        add_terminology("rxnorm", write(tmp_path / "cut.zip", ["PK"]))
    with pytest.raises(InputError, match="holds no CONCEPT"):
        add_terminology("omop", rrf)
    assert resolve("rxnorm:5").ingredients == ("timolol",)


def test_an_ndc_map_with_ingredients_or_only_codes(tmp_path):
    lines = [
        "Our NDC map",
        "NDC;ATC4;Ingredient;ATC5",
        "0001-0001-01;C09AA;lisinopril;C09AA03",
        "0001-0001-01;C03AA;hydrochlorothiazide;NA",
        "",
        "00002000201;C10AA;NA;C10AA05",
        "3000301;B01AC;;",
        "3000301;N02BA;;",
    ]
    add_terminology("ndc-atc", write(tmp_path / "map.csv", lines))
    assert resolve("ndc:00001000101").atc == ("C09BA03",)
    assert resolve("ndc:00002000201").ingredients == ("atorvastatin",)
    classes = resolve("ndc:00003000301")
    assert (classes.kind, classes.ingredients, classes.atc) == (DrugKind.CLASS, (), ("B01AC", "N02BA"))


def test_the_benchmarks_two_maps_work_together(tmp_path):
    add_terminology(
        "ndc-atc", write(tmp_path / "ndc2RXCUI.txt", ["{'00001000101': u'77', 'idx': 1, '2': u''}"]), "a"
    )
    assert resolve("ndc:00001000101").kind is DrugKind.UNKNOWN
    add_terminology("ndc-atc", write(tmp_path / "atc.csv", ["RXCUI,ATC4", "77.0,C10AA"]), "b")
    assert resolve("ndc:00001000101").atc == ("C10AA",)


def test_ten_digits_that_fit_two_drugs_are_unknown(tmp_path):
    add_terminology(
        "ndc-atc", write(tmp_path / "map.csv", ["ndc,atc", "1234-5678-90,C10AA05", "12345-678-90,B01AA03"])
    )
    assert resolve("ndc:1234567890").kind is DrugKind.UNKNOWN
    assert resolve("ndc:12345-678-90").ingredients == ("warfarin",)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["ndc,atc", "5.4321E+10,C10AA05"], "line 2: '5.4321E\\+10' is not an NDC"),
        (["ndc,atc", "00001000101,statin"], "line 2: 'STATIN' is not an ATC code"),
        (["ndc,atc", "1234567890,C10AA05"], "10 digits and no hyphens"),
        (["ndc,price", "00001000101,3"], "needs a column atc"),
        (["drug,atc", "x,C10AA05"], "needs a column ndc or rxcui"),
        (["ndc,atc"], "holds no drug codes"),
    ],
)
def test_a_bad_map_names_the_cause(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        add_terminology("ndc-atc", write(tmp_path / "map.csv", lines))


@pytest.mark.parametrize("separator", ["\t", ","])
def test_omop_vocabularies(tmp_path, separator):
    def table(name, header, rows):
        quote = (
            (lambda cell: cell) if separator == "\t" else (lambda cell: '"' + cell.replace('"', '""') + '"')
        )
        write(tmp_path / "omop" / name, (separator.join(map(quote, row)) for row in [header.split(), *rows]))

    table(
        "CONCEPT.csv",
        "concept_id concept_name domain_id vocabulary_id concept_class_id concept_code",
        CONCEPTS,
    )
    table(
        "concept_ancestor.csv",
        "ANCESTOR_CONCEPT_ID DESCENDANT_CONCEPT_ID",
        [("10", "13"), ("11", "12"), ("15", "12")],
    )
    relationships = [("14", "12", "Maps to", ""), ("17", "13", "Maps to", "D")]
    table(
        "CONCEPT_RELATIONSHIP.csv", "concept_id_1 concept_id_2 relationship_id invalid_reason", relationships
    )
    add_terminology("omop", tmp_path / "omop")
    for code in ("omop:12", "rxnorm:855332", "omop:14", "ndc:0056-0172-70", "snomed:319735007"):
        assert (resolve(code).ingredients, resolve(code).route) == (("warfarin",), Route.ORAL)
    assert resolve("omop:13").ingredients == ("zorblaxin",)
    assert resolve("omop:15").kind is DrugKind.CLASS
    assert resolve("omop:16").kind is DrugKind.UNKNOWN


def test_real_releases(shared):
    add_terminology("rxnorm", shared / "knowledge/rxnorm-prescribable/rrf-sample")
    add_terminology("omop", shared / "ehr/omop-synthea27nj")
    assert resolve("ndc:24979-238-07").ingredients == ("lisinopril",)
    assert resolve("omop:40224157").atc == ("C09DX03",)
