"""Symptom extraction and mining: quality, speed and memory."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import polars as pl

import heteromed
from benchmarks.bench import Bench, cli
from benchmarks.measure import Row, Side, apart, timed
from benchmarks.text_quality import HALVES, agreement, json_lines, maccrobat, negex_kit, negex_rows
from heteromed_loaders.notes.extract import Extractor
from heteromed_loaders.notes.lexicon import Lexicon
from heteromed_loaders.notes.mesh import mesh_lexicon
from heteromed_loaders.notes.sections import arrival_sections
from heteromed_loaders.terminology import icd


def _shown(scores: dict[str, float]) -> str:
    return " / ".join(f"{value:.3f}" for value in scores.values())


def _texts(data: Path) -> list[str]:
    return [case["text"] for case in json_lines(data / "codiesp-en/uncoded.jsonl.gz")]


def text(bench: Bench) -> Iterator[Row]:
    data, no_home = bench.data, bench.work / "no-home"
    ours, peer = apart(_extract, data), apart(_negspacy, data)
    check = f"{ours.work[0] / ours.seconds:.1f} MB/s; {ours.work[1]:,} mentions against {peer.work[0]:,}"
    yield Row("extraction, one core", ours, "negspaCy", peer, "5 MB/s", check)

    (mined := bench.work / "mined.txt").unlink(missing_ok=True)
    side = cli(
        no_home,
        "symptoms",
        "mine",
        data / "codiesp-en/uncoded.jsonl.gz",
        "--outside",
        "-o",
        mined,
        "--format",
        "json",
    )
    yield Row(
        "mining 6.4 MB",
        side,
        target="15 s",
        check=f"{sum(it['accepted'] for it in json.loads(side.work))} accepted",
    )

    lexicons = {
        "built in": Lexicon(),
        "with MeSH": Lexicon(mesh=mesh_lexicon(data / "mesh-c23")),
        "with mined": Lexicon(mined.read_text()),
    }
    for half in ("all", HALVES[1]):
        for name, lexicon in lexicons.items():
            spans, negation = maccrobat(data, lexicon, half)
            print(f"maccrobat, {half}, {name}: spans {_shown(spans)}; negation {_shown(negation)}")
    print(f"negex-kit: {_shown(negex_kit(data))}")
    print(f"negex-kit, negspaCy: {_shown(peer.work[1])}")


def _extract(data: Path) -> Side:
    """Sections are found too, but the whole text is read, as the peer reads it."""
    texts, extractor = _texts(data), Extractor(Lexicon())
    with timed() as side:
        found = sum(len(extractor.mentions(it, [(0, len(it))])) for it in texts if arrival_sections(it))
    side.work = sum(len(it.encode()) for it in texts) / 1e6, found
    return side


def _negspacy(data: Path) -> Side:
    import negspacy.negation  # noqa: F401
    import spacy
    from spacy.matcher import PhraseMatcher
    from spacy.util import filter_spans

    nlp = spacy.blank("en")
    nlp.add_pipe("sentencizer")
    negex = nlp.create_pipe("negex")

    def negations(document, spans):
        document.ents = [spacy.tokens.Span(document, it.start, it.end, "SYMPTOM") for it in spans if it]
        return [entity._.negex for entity in negex(document).ents]

    matcher = PhraseMatcher(nlp.vocab, attr="LOWER")
    matcher.add(
        "SYMPTOM", [nlp.make_doc(" ".join(words)) for words, it in Lexicon().meanings.items() if it.concepts]
    )
    texts = _texts(data)
    with timed() as side:
        found = sum(len(negations(it, filter_spans(matcher(it, as_spans=True)))) for it in nlp.pipe(texts))

    said = Counter()
    for condition, sentence, negated in negex_rows(data):
        condition, sentence = " ".join(condition.split()), " ".join(sentence.split())
        start = max(sentence.find(condition.upper()), 0) or sentence.lower().find(condition.lower())
        document = nlp(sentence)
        spans = (
            [document.char_span(start, start + len(condition), alignment_mode="expand")] if start >= 0 else []
        )
        said[any(negations(document, spans)), negated] += 1
    side.work = found, agreement(said)
    return side


def chapters(bench: Bench) -> Iterator[Row]:
    """Whether symptoms from CodiEsp's text rank its diagnosis chapters, without the symptom chapter itself."""
    cases = json_lines(bench.data / "codiesp-en/coded.jsonl.gz")
    ranges = (
        icd.entries().filter(pl.col("parent").is_null(), system="icd10cm")["code"].str.split("-").to_list()
    )
    coded = [(it["id"], code[:3]) for it in cases for code in it["diagnoses"] if code[0] != "R"]
    rows = [
        (stay, "diag", f"{low}-{high}") for stay, code in coded for low, high in ranges if low <= code <= high
    ]
    pl.DataFrame(rows, ["stay", "kind", "code"], orient="row").write_csv(
        events := bench.work / "chapters.csv"
    )
    pl.DataFrame(cases).select("text", stay="id").write_csv(notes := bench.work / "cases.csv")
    mined = bench.work / "mined.txt"
    with bench.empty_home() as home, heteromed.connect(home) as hm:
        for name, lexicon in {"built-in lexicon": None, "with mined phrases": mined}.items():
            tables = []
            with timed() as side:
                # Each prefix hashes the 379 cases into other splits.
                for prefix in "abcde":
                    hm.graph.write("MATCH (n:Stay|Patient) DETACH DELETE n")
                    hm.load("events", events, prefix=prefix)
                    hm.load("notes", notes, prefix=prefix, lexicon=lexicon)
                    trained = hm.train()["name"][0]
                    table = hm.evaluate(model=trained)
                    scores = dict(zip(table["model"], table["map@3"], strict=True))
                    tables.append((scores[trained], scores["popularity"]))
            model, popularity = (sum(column) / len(tables) for column in zip(*tables, strict=True))
            yield Row(
                f"CodiEsp chapters, {name}",
                side,
                check=f"MAP@3 {model:.3f} against popularity's {popularity:.3f}",
            )


def many_notes(bench: Bench) -> Iterator[Row]:
    """Memory must not grow with the number of notes. They are about the same 10,000 stays."""
    note = (
        "HPI: Two days of fever and cough, no chest pain.\nHospital Course: " + "Treated, and did well. " * 20
    )
    with bench.empty_home() as home:
        for count in (60_000, 2_000_000):
            notes = pl.LazyFrame({"stay": range(count)}).select(pl.col("stay") % 10_000, text=pl.lit(note))
            notes.sink_csv(path := bench.work / "notes.csv")
            yield Row(f"load {count:,} notes", cli(home, "load", "notes", path))
            path.unlink()
