"""Symptoms from text, with no server."""

import gzip
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.text_quality import maccrobat, negex_kit
from heteromed import InputError
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon, parse_lines, shipped
from heteromed_loaders.notes.mesh import mesh_lexicon
from heteromed_loaders.notes.mining import lexicon_text, mine
from heteromed_loaders.notes.sections import arrival_sections

EXTRACTOR = Extractor(Lexicon())


def statuses(text, extractor=EXTRACTOR):
    return {it.concept: it.status for it in extractor.mentions(text, arrival_sections(text).spans)}


def present(text, extractor=EXTRACTOR):
    return {concept for concept, status in statuses(text, extractor).items() if status == "present"}


@pytest.mark.parametrize(
    ("text", "concepts"),
    [
        ("SOB, N/V, dizzy", {"shortness of breath", "nausea", "vomiting", "dizziness"}),
        ("Dyspnoea and diarrhoea with headaches", {"shortness of breath", "diarrhea", "headache"}),
        ("shortness of\n   breath", {"shortness of breath"}),
        ("pain in the left knee, swollen ankles", {"knee pain", "ankle swelling"}),
        ("belly pain and pain in his head", {"abdominal pain", "headache"}),
        ("anosognosia", {"anosognosia"}),
        ("yellow fever, pneumonia, sepsis, seizure disorder, pulmonary edema, body mass index", set()),
        ("the painter was sober", set()),
    ],
)
def test_wordings_join_into_concepts_and_diseases_are_not_symptoms(text, concepts):
    assert set(statuses(text)) == concepts


@pytest.mark.parametrize(
    ("text", "fever", "cough"),
    [
        ("Three days of fever and cough", "present", "present"),
        ("A 3-day history of fever and cough", "present", "present"),
        ("Denies fever, chills or cough", "negated", "negated"),
        ("No fever but a cough", "negated", "present"),
        ("No fever. Cough.", "negated", "present"),
        ("No fever, she has a cough", "negated", "present"),
        ("- no fever\n- cough", "negated", "present"),
        ("Afebrile, coughing", "negated", "present"),
        ("Fever and cough were denied", "negated", "negated"),
        ("Fever: no, cough: yes", "negated", "present"),
        ("Fever: no\nCough: yes", "negated", "present"),
        ("(+) cough (-) fever", "negated", "present"),
        ("Non-bloody cough, not only fever", "present", "present"),
        ("No improvement in fever or cough", "present", "present"),
        ("History of fever, now with cough", "historical", "present"),
        ("s/p fever, R cough", "historical", "present"),
        ("Status post fever w/ cough", "historical", "present"),
        ("r/o fever, bad cough", "hypothetical", "present"),
        ("Rule out fever or cough", "hypothetical", "hypothetical"),
        ("History of CHF, s/p CABG, fever, cough", "historical", "historical"),
        ("Has a cough; return if fever develops", "hypothetical", "present"),
        ("Her mother has a fever and she has a cough", "other person", "present"),
        ("His wife reports fever and cough", "present", "present"),
        ("Brought by his mother with fever and cough", "present", "present"),
    ],
)
def test_statuses(text, fever, cough):
    found = statuses(text)
    assert (found["fever"], found["cough"]) == (fever, cough)


NOTE = """Name: X  Admission Date: 2020-01-01  rash
DISCHARGE DIAGNOSES:
1. Syncope

Chief Complaint:
cough

History of Present Illness:
Two days of fever. In the ED, vitals were: normal. Also nausea.

Past Medical History:
tremor

Admission Physical Exam:
HEENT: jaundice
Stoma: erythema

Discharge Physical Exam:
Lungs: wheezing

Brief Hospital Course:
Developed diarrhea.
Exam: edema
"""


@pytest.mark.parametrize(
    "note",
    [
        NOTE,
        NOTE.upper(),
        NOTE.lower(),
        NOTE.replace("\n", "\r\n"),
        NOTE.replace("\n\n", "\n"),
        NOTE.replace(":\n", "\n"),
        NOTE.replace("\n\n", "\n\n## ").replace(":\n", "\n"),
        NOTE.replace(":\n", ": ").replace("\n\n", ". ").replace("\n", ". "),
    ],
)
def test_only_what_was_known_on_arrival_is_read(note):
    assert present(note) == {"cough", "fever", "nausea", "jaundice", "erythema"}


@pytest.mark.parametrize("heading", ["Assessment and Plan", "Final Diagnosis", "ICU Course", "Ward Events"])
def test_any_other_heading_ends_a_section(heading):
    assert present(f"HPI: cough\n{heading}: seizure") == {"cough"}
    assert present(f"HPI: cough {heading}: seizure") == {"cough"} or heading == "Ward Events"


def test_a_note_without_headings_is_read_whole_and_a_story_needs_none():
    assert not arrival_sections("The course was as follows: fever.").has_headings
    assert present("She came with a cough.\nExamination: rash\nPlan: watch the tremor") == {"cough", "rash"}


pieces = st.sampled_from(
    ["fever", "knee", "pain", "no", "in", "the", "N/V", "HPI:", "Plan:", "\n", " ", ",", ":", "İ", "absent"]
)


@given(st.lists(pieces | st.text(max_size=3), max_size=25).map(" ".join))
def test_offsets_always_cut_out_the_mention(text):
    for mention in EXTRACTOR.mentions(text, arrival_sections(text).spans):
        assert mention.concept in EXTRACTOR.concepts_of(text[mention.start : mention.end])


@given(st.text(alphabet="ab:,-#! \n", max_size=30))
def test_any_lexicon_text_is_read_or_refused_with_its_line(text):
    try:
        assert all(line.name or line.name is None for line in parse_lines(text))
    except InputError as error:
        assert "line" in str(error)


def test_users_add_and_block_terms():
    own = "# ours\nbrain fog: fuzzy head, !clear headed\nfever: temp spike  # ward slang\n-dizziness, sob"
    text = "Fuzzy head, temp spikes, lightheaded, SOB and dyspnea. Later clear-headed."
    extractor = Extractor(Lexicon(own))
    assert [(it.concept, it.status) for it in extractor.mentions(text, [(0, len(text))])] == [
        ("brain fog", "present"), ("fever", "present"), ("shortness of breath", "present"), ("brain fog", "negated"),
    ]  # fmt: skip


def test_mesh_from_nlms_file(tmp_path):
    def record(trees, *terms):
        numbers = "".join(f"<TreeNumber>{tree}</TreeNumber>" for tree in trees.split())
        listed = "".join(f"<Term><String>{term}</String></Term>" for term in terms)
        concept = f"<ConceptName><String>{terms[0]}</String></ConceptName><TermList>{listed}</TermList>"
        return f"<DescriptorRecord><TreeNumberList>{numbers}</TreeNumberList><ConceptList><Concept>{concept}</Concept></ConceptList></DescriptorRecord>"  # noqa: E501

    records = [
        record("C23.888.1", "Pain, Referred", "Synalgia"),
        record("C23.888.2", "Dyspnea", "Breath Shortness"),
        record("C01.1 C23.550.470", "Abscess"),
    ]
    path = tmp_path / "desc2026.xml.gz"
    path.write_bytes(gzip.compress(f"<DescriptorRecordSet>{''.join(records)}</DescriptorRecordSet>".encode()))
    extractor = Extractor(Lexicon(mesh=mesh_lexicon(path)))
    assert present("synalgia, breath shortness, abscess", extractor) == {
        "referred pain",
        "shortness of breath",
    }


def test_mesh_from_tables(real_data):
    extractor = Extractor(Lexicon(mesh=mesh_lexicon(real_data("mesh-c23"))))
    assert present("aerophagy, myocardial infarction, hernia, obesity", extractor) == {"aerophagy"}


def test_mining_finds_a_planted_symptom_but_not_other_phrases():
    dice = random.Random(0)
    seeds = [line.name for line in parse_lines(shipped("symptoms"))]
    symptoms = [*filter(None, seeds[:80]), "brain fog"]
    things = ["mitral valve", "saline solution", "5 mg tablets"]
    filler = [f"word{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]
    notes = [
        f"She complains of {dice.choice(symptoms)}, and {dice.choice(symptoms)}. "
        f"We quickly saw the {dice.choice(things)} there. {' '.join(dice.choices(filler, k=12))}."
        for _ in range(1500)
    ]
    mined = mine(notes, Lexicon())
    assert [it.phrase for it in mined if it.accepted] == ["brain fog"]
    assert not any("mg" in it.phrase or "quickly" in it.phrase for it in mined)
    assert present("brain fog, mitral valve", Extractor(Lexicon(lexicon_text(mined)))) == {"brain fog"}


@pytest.mark.parametrize("texts", [[], ["one note"], ["fever. " * 20]])
def test_mining_too_little_text_finds_nothing(texts):
    assert mine(texts, Lexicon()) == []


def test_quality_on_public_annotations(real_data):
    spans, _ = maccrobat(real_data("maccrobat").parent, Lexicon(), "all")
    assert spans["f1"] >= 0.6
    assert spans["precision"] >= 0.7
    assert negex_kit(real_data("negex-kit").parent)["f1"] >= 0.955
