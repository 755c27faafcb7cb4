"""A corpus into a packed index, alone or as a layer over another index."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from kbtool.corpus.load import Corpus
from kbtool.locations import bundled
from kbtool.model import Entry, Table
from kbtool.patterns import prepare
from kbtool.search import codes, priors, snippets
from kbtool.search.index import Index
from kbtool.search.learnt import learnt_table
from kbtool.search.needles import needle_table
from kbtool.search.passages import Analyser, readable_sections
from kbtool.search.signatures import required_literals
from kbtool.search.store import Store, pack
from kbtool.search.tokens import parse_thesaurus, stem

# Each view of the content is a BM25 collection of its own: (k1, b).
VIEWS = {"answer": (4.5, 0.65), "phrase": (1.2, 0.5)}


def build_index(corpus: Corpus, made_from: object = None, base: Index | None = None) -> bytes:
    """Over a `base`, the values are those of both, and the tables hold only rows that change."""
    base = base or _empty_index()
    entries = list(corpus.entries.values())
    values, terms = _words(entries, base)
    matchers, values["literals"] = _signatures(entries, base)
    families = [(entry, entry.table) for entry in entries if entry.table]
    forms = [form for form in base.member("forms") if form[0] not in corpus.entries]
    forms += [tuple(codes.pack_form(e.id, form)) for e, table in families for form in table.forms]
    leads_to = base.member("leads_to") | {entry.id: entry.leads_to for entry in entries}
    values |= {
        "made_from": made_from,
        "meta": {
            "faults": list(dict.fromkeys([*base.faults, *map(str, corpus.faults)])),
            "sites": {name: site.data for name, site in corpus.sites.items()},
        },
        "origins": {
            entry.id: (str(entry.path.relative_to(bundled(""))), entry.quoted_sites)
            for entry in entries
            if entry.path.is_relative_to(bundled(""))
        },
        "matcher_count": base.member("matcher_count") + len(matchers),
        "leads_to": {id_: cards for id_, cards in leads_to.items() if cards},
        "forms": forms,
        "patterns": base.member("patterns"),
        "needles": needle_table(values["literals"]),
        "literals_with_digits": [each for each in values["literals"] if re.search(r"\d", each)],
    }
    tables: dict[str, dict[str, Any]] = {
        "terms": terms,
        "matchers": matchers,
        "entries": {entry.id: _record(entry) for entry in entries},
        "tables": {entry.id: _table_record(entry, table) for entry, table in families},
        "bare_codes": _bare_codes(corpus, base),
        "learnt": {} if base.ids else learnt_table(corpus.entries),
    }
    return pack(values, tables)


def _empty_index() -> Index:
    values = {
        "meta": {"faults": []},
        "thesaurus": parse_thesaurus((bundled("knowledge") / "thesaurus.txt").read_text("utf-8")),
        "passages": (b"", b"", array("I", [0]).tobytes()),
        "sizes": dict.fromkeys(VIEWS, (0, 0)),
        "matcher_count": 0,
        "patterns": prepare(),
        **{name: [] for name in ("catalogue", "replaced", "forms", "subjects")},
        **{name: {} for name in ("spellings", "literals", "leads_to")},
    }
    stores = [Store(pack(values, {"terms": {}, "entries": {}}))]
    return Index(stores, lambda: stores)


def _words(entries: list[Entry], base: Index) -> tuple[dict[str, Any], dict[str, Any]]:
    """The values and the table of terms that ranking needs. Numbers carry on from the base's."""
    analyser = Analyser(base.member("thesaurus"))
    catalogue, ids = list(base.member("catalogue")), {entry.id for entry in entries}
    # For each passage: its entry, its section, and where its phrases begin.
    owners, sections, phrase_starts = (array("I", each) for each in base.member("passages"))
    replaced = [passage for passage, owner in enumerate(owners) if catalogue[owner][0] in ids]
    collections: dict[str, list[list[str]]] = {view: [] for view in VIEWS}
    for entry in entries:
        for section, passage in enumerate(analyser.passages(entry)):
            phrases = list(filter(None, passage.phrases))
            owners.append(len(catalogue))
            sections.append(section)
            phrase_starts.append(phrase_starts[-1] + len(phrases))
            collections["answer"].append(passage.terms)
            collections["phrase"] += phrases
        catalogue.append((entry.id, entry.kind, entry.sites, *priors.prior_of(entry)))

    # A term's row holds documents and weights for each view in turn.
    postings: dict[str, list[array[Any]]] = defaultdict(lambda: [array(code) for code in "IfIf"])
    for column, view in zip((0, 2), VIEWS, strict=True):
        for term, document, weight in _term_weights(collections[view], view, base):
            postings[term][column].append(document)
            postings[term][column + 1].append(weight)
    terms = {term: tuple(map(bytes, row)) for term, row in postings.items()}
    for term in terms if base.ids else ():
        if below := base.row("terms", term):
            terms[term] = tuple(old + new for old, new in zip(below, terms[term], strict=True))
    spellings = Counter(base.member("spellings"))
    for word, count in analyser.spellings.items():
        if word.isalpha() and len(word) > 3 and stem(word) in postings:
            spellings[word] += count
    values = {
        "catalogue": catalogue,
        "passages": (owners.tobytes(), sections.tobytes(), phrase_starts.tobytes()),
        "replaced": replaced,
        "sizes": {view: _size(collections[view], view, base) for view in VIEWS},
        "thesaurus": analyser.thesaurus,
        "spellings": dict(spellings),
        "vague": priors.vague_stems(),
        "subjects": sorted({*base.member("subjects"), *priors.subject_stems(entries)}),
    }
    return values, terms


def _size(documents: list[list[str]], view: str, base: Index) -> tuple[int, int]:
    """How many documents and terms a view holds, with these added to the base's."""
    count, length = base.member("sizes")[view]
    return count + len(documents), length + sum(map(len, documents))


def _term_weights(
    documents: list[list[str]], view: str, base: Index
) -> Iterator[tuple[str, int, float]]:
    """(term, document, weight), such that a query's weights add up to rank-bm25's `get_scores`."""
    if not any(documents):
        return
    # It imports NumPy, which a folder that holds only a profile need not wait for.
    from rank_bm25 import BM25Okapi

    k1, b = VIEWS[view]
    model = BM25Okapi(documents, k1=k1, b=b)
    if first := base.member("sizes")[view][0]:
        # Rarity and length are judged over both layers, so that their scores compare.
        model.corpus_size, length = _size(documents, view, base)
        model.avgdl = length / model.corpus_size
        holders = Counter(term for counts in model.doc_freqs for term in counts)
        model._calc_idf({t: n + len(base.postings(t, view)[0]) for t, n in holders.items()})
    for number, (counts, length) in enumerate(zip(model.doc_freqs, model.doc_len, strict=True)):
        damping = k1 * (1 - b + b * length / model.avgdl)
        for term, count in counts.items():
            yield term, first + number, model.idf[term] * count * (k1 + 1) / (count + damping)


def _signatures(entries: list[Entry], base: Index) -> tuple[dict[str, Any], dict[str, list[int]]]:
    """The matchers, and those that each literal calls for. '' calls for one on every line."""
    ids = {entry.id for entry in entries if base.has(entry.id)}
    literals = {
        literal: [number for number in numbers if not ids or base.matcher(number).card not in ids]
        for literal, numbers in base.member("literals").items()
    }
    matchers: dict[str, Any] = {}
    for entry in entries:
        for sig in entry.signatures:
            number = base.member("matcher_count") + len(matchers)
            for literal in required_literals(sig.pattern) or [""]:
                literals.setdefault(literal, []).append(number)
            section = snippets.fix_headings(entry).index(sig.fix)
            fields = (sig.pattern, sig.unless, sig.context, sig.role, sig.strength, section)
            matchers[str(number)] = (entry.id, *fields)
    return matchers, {literal: numbers for literal, numbers in literals.items() if numbers}


def _bare_codes(corpus: Corpus, base: Index) -> dict[str, Any]:
    """The codes that can be typed alone. An empty row hides one of a table that is replaced."""
    rows: dict[str, Any] = {}
    if any(form[0] in corpus.entries for form in base.member("forms")):
        keys = base.keys("bare_codes")
        rows = {key: () for key in keys if base.row("bare_codes", key)[0] in corpus.entries}
    for entry in corpus.entries.values():
        spellings = codes.bare_spellings(entry.table) if entry.table else {}
        rows |= {spelling: (entry.id, *code) for spelling, code in spellings.items()}
    return rows


def _table_record(entry: Entry, table: Table) -> dict[str, Any]:
    return {
        "spellings": tuple(codes.spellings_of(table)),
        "rows": [(f"{r.means} {r.blame}", r.next, r.card, r.is_quiet) for r in table.rows],
        "steps": {row.next: snippets.step_snippet(entry, row.next) for row in table.rows},
    }


def _record(entry: Entry) -> dict[str, Any]:
    if entry.kind == "remedy":
        answers = [snippets.remedy_snippet(entry, fix) for fix in snippets.fix_headings(entry)]
    else:
        answers = [snippets.section_snippet(section) for section in readable_sections(entry)]
    return {
        "id": entry.id,
        "kind": entry.kind,
        "title": entry.title,
        "version": entry.version,
        "role": entry.role,
        "software": dict(entry.software),
        "sites": entry.sites,
        "sources": entry.sources,
        "proof": {**vars(entry.proof), "tools": dict(entry.proof.tools)},
        "snippets": answers or [[]],
        "text": snippets.whole_text(entry),
    }
