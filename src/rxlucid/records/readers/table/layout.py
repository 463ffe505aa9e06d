"""What each column of a user's table holds."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from rxlucid.core.errors import InputError
from rxlucid.core.frames import TextTable, distinct_values
from rxlucid.core.tables import column_key, listing
from rxlucid.drugs.names import resolve
from rxlucid.records.readers.pipeline.folders import bare_name
from rxlucid.records.readers.pipeline.terms import meaning_of, missing_markers, spellings

IGNORE = "ignore"
MIXED = "mixed"  # A column says of each row what kind of fact it is.
FACT_KINDS = ("diagnosis", "procedure", "drug", "lab", "allergy", "active")
TIME_ROLES = ("date", "year", "month")
LAB_ROLES = ("value", "unit", "flag", "low", "high", "range")
# A table may have many columns of these. Of the others, the one with the most telling name counts.
_SEVERAL = (
    "diagnosis",
    "diagnosis_code",
    "diagnosis_name",
    "procedure",
    "procedure_code",
    "procedure_name",
    "drug_code",
    "allergy",
    "active",
)
_NUMBERED = (*_SEVERAL, "drug", "route", "code")
_OF_FACTS = (*_SEVERAL, "drug", "drug_name", "lab")
_PLURAL = re.compile(r"(?<!si)s$|list$", re.IGNORECASE)
_CLOCK = re.compile(r"(1899-12-3[01] )?\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?")  # Excel's has a day.
_WORDS_ALONE = re.compile(r"\D{3,}")
_NUMBER = re.compile(r"\d+")
_ABOUT_A_PATIENT = re.compile(r"(pat|pt|person|subj)(?!.*name)")
_ABOUT_A_DIAGNOSIS = re.compile(r"diag|dx|dgns|condition|problem|disease|comorb", re.IGNORECASE)
_NUMBER_OR_REMARK = re.compile(r"[\s_#.-]*\d+\s*$|\s*[(\[].*[)\]]\s*$")


class Slot(NamedTuple):
    """The columns that together spell one fact of a row."""

    kind: str
    codes: tuple[int, ...]
    names: tuple[int, ...]
    route: int | None = None


class Layout:
    def __init__(self, table: TextTable, named: Mapping[str, Sequence[str]]) -> None:
        self.table, self.columns = table, table.header.columns
        self.subject = subject_of(table.name)
        self.roles: dict[str, list[int]] = {}
        for role, names in named.items():
            if found := [place for place in map(table.find, names) if place is not None]:
                self.roles[role] = found
        self._named = set(self.roles)
        self._recognise()
        self._find_more_allergies()
        if "id" in self.roles and self.subject == "visit" and "patient" in self.roles:
            self.roles.setdefault("visit", self.roles["id"])
        elif "id" in self.roles and self._is_id_the_patients():
            self.roles.setdefault("patient", self.roles["id"])
        self.slots = self._with_routes(self._slots())

    def first(self, role: str) -> int | None:
        return self.roles.get(role, [None])[0]

    def has(self, *roles: str) -> bool:
        return any(role in self.roles for role in roles)

    @property
    def kinds(self) -> set[str]:
        return {slot.kind for slot in self.slots}

    @property
    def seems_to_hold_facts(self) -> bool:
        has_facts = self.subject in FACT_KINDS or (bool(self.slots) and self.has(*TIME_ROLES))
        return (has_facts or self._may_be_of_allergies) and not self._is_of_relatives

    @property
    def _is_of_relatives(self) -> bool:
        words = _words(_label(self.table.name))
        names = [*words, *map(" ".join, pairwise(words))]
        return self.kinds == {"diagnosis"} and any(meaning_of("relatives", name) for name in names)

    @property
    def _may_be_of_allergies(self) -> bool:
        """Drugs with reactions, and nothing to say whether they were prescribed or are to be avoided."""
        is_told = self.subject or self._named & {"drug", "drug_name", "drug_code"}
        return self.kinds == {"drug"} and self.has("reaction") and not is_told

    def is_plural(self, place: int) -> bool:
        return bool(_PLURAL.search(self.columns[place].strip()))

    @property
    def problem(self) -> InputError | None:
        if not self.has("patient", "visit"):
            return self.lacks("the patient's id", "patient")
        if self._is_of_relatives:
            fix = "Leave it out, or rename it if they are the patients' own."
            return self.table.error("by its name, it holds the illnesses of relatives", fix=fix)
        if self._may_be_of_allergies:
            name = self.columns[(*self.slots[0].names, *self.slots[0].codes)[0]]
            return self.table.error(
                f"{name!r} beside {self.columns[self.roles['reaction'][0]]!r} could hold allergies or orders",
                self.table.header.header_line,
                "Put allergies or prescriptions in the name of the file or sheet.",
            )
        if self.slots:
            return None
        if self.subject in FACT_KINDS:
            return self.lacks(f"the {self.subject}", self.subject)
        if self.has("code") and self.subject is None:
            return self.lacks("what kind of fact each code is", "kind=NAME or --column diagnosis")
        if (
            self.subject
            or self.has("sex", "birth", "age")
            or len(self.wanted()) == sum(map(bool, self.columns))
        ):
            return None
        return self.lacks("diagnoses, procedures or drugs", "diagnosis=NAME or --column drug")

    def lacks(self, what: str, role: str, otherwise: str = "") -> InputError:
        cause = f"there is no column for {what} among {listing(self.columns)}"
        return self.table.error(
            cause, self.table.header.header_line, f"Name it with --column {role}=NAME{otherwise}."
        )

    def wanted(self) -> dict[str, int]:
        """Each column that is read: by its role, or for a fact's columns by position."""
        roles = ["patient", "visit", "sex", "birth", "age", "status", "end"]
        roles += ["date", "clock"] if self.has("date") else ["year", "month", "day"]
        roles += ["system"] * bool(self.slots) + ["kind"] * (MIXED in self.kinds)
        roles += LAB_ROLES if self.kinds & {"lab", MIXED} else ()
        wanted = {role: self.roles[role][0] for role in roles if role in self.roles}
        places = (place for slot in self.slots for place in (*slot.codes, *slot.names, slot.route))
        return wanted | {str(place): place for place in places if place is not None}

    def explanation(self) -> str:
        used = {place: role for role, place in self.wanted().items()}
        for slot in self.slots:
            kind = "each row's" if slot.kind == MIXED else slot.kind
            is_paired = (slot.codes and slot.names) or slot.kind == MIXED
            used |= dict.fromkeys(slot.codes, f"{kind} code" if is_paired else kind)
            used |= dict.fromkeys(slot.names, f"{kind} name" if is_paired else kind)
        used |= {slot.route: "route" for slot in self.slots if slot.route is not None}
        read = ", ".join(f"{self.columns[place]!r} as {role}" for place, role in sorted(used.items()))
        unused = [name for place, name in enumerate(self.columns) if place not in used and name]
        return f"{self.table.name}: read {read}" + (f"; not used: {listing(unused)}." if unused else ".")

    def _recognise(self) -> None:
        taken = {place for places in self.roles.values() for place in places}
        candidates: dict[str, list[tuple[int, int]]] = {}
        for place, name in enumerate(self.columns):
            if (found := _usual_role(name)) and place not in taken:
                role, rank = found
                if self.subject == "procedure" and not _ABOUT_A_DIAGNOSIS.search(name):
                    role = role.replace("diagnosis", "procedure")  # Such as icd_code.
                if role not in self.roles:
                    candidates.setdefault(role, []).append((rank, place))
        self._heed_contents(candidates)
        for role, ranked in (item for item in candidates.items() if item[1]):
            best = min(ranked)[0]
            # `medications` and `discharge_medications` are two lists, but `drug` and `drug_name` one drug.
            places = [
                place
                for rank, place in ranked
                if role in _SEVERAL or rank == best or (role == "drug" and self.is_plural(place))
            ]
            if role not in _NUMBERED and len(places) > 1:
                cause = (
                    f"both {self.columns[places[0]]!r} and {self.columns[places[1]]!r} could be the {role}"
                )
                raise self.table.error(
                    cause, self.table.header.header_line, f"Rename one, or choose with --column {role}=NAME."
                )
            self.roles[role] = sorted(
                places, key=lambda place: (len(self.columns[place]), self.columns[place])
            )

    def _find_more_allergies(self) -> None:
        """Under any heading about allergies, such as `Other allergies`, a drug's name is an allergy."""
        if "allergy" in self._named or self.subject == "allergy":
            return
        taken = {place for places in self.roles.values() for place in places}
        for place, name in enumerate(self.columns):
            if place not in taken and _subject(name) == "allergy":
                texts = distinct_values(self.table.read({"cell": place})["cell"])
                if any(drug.ingredients or drug.members for drug in map(resolve, texts)):
                    self.roles.setdefault("allergy", []).append(place)

    def _heed_contents(self, candidates: dict[str, list[tuple[int, int]]]) -> None:
        """Some names have two uses: `surgery` may hold yes or no, `visit` its type, `time` only a clock."""
        roles = (*_OF_FACTS, "visit", "date")
        top = self.table.top([place for role in roles for _, place in candidates.get(role, ())])

        def holds_only(place: int, pattern: re.Pattern[str]) -> bool:
            def fits(texts: set[str]) -> bool:
                return all(pattern.fullmatch(text.strip()) for text in texts - set(missing_markers()))

            if not top[place] - set(missing_markers()) or not fits(top[place]):
                return False
            return fits(set(self.table.read({"cell": place})["cell"].drop_nulls().unique()))

        def take(role: str, pattern: re.Pattern[str]) -> list[tuple[int, int]]:
            taken = [one for one in candidates.get(role, ()) if holds_only(one[1], pattern)]
            candidates[role] = sorted(set(candidates.get(role, ())).difference(taken))
            return taken

        yes_or_no = re.compile("|".join(map(re.escape, spellings("yes or no")["either"])), re.IGNORECASE)
        for role in _OF_FACTS:
            flags = take(role, yes_or_no)
            if role in ("allergy", "active") and not candidates[role]:
                candidates[role] = flags  # "No" is an answer, and "Yes" stays in sight as unchecked.
        clocks = take("date", _CLOCK)
        if clocks and "clock" not in self.roles:
            candidates.setdefault("clock", clocks[:1])
        if candidates["date"] or self.has("date"):
            take("visit", _WORDS_ALONE)

    def _with_routes(self, slots: list[Slot]) -> list[Slot]:
        """A route is of one drug: the row's only one, or the one with its number."""
        routes = self.roles.get("route", [])
        owners = [slot for slot in slots if slot.kind in ("drug", MIXED)]
        owners = owners or [slot for slot in slots if slot.kind == "active"]
        numbered = {tuple(_NUMBER.findall(self.columns[place])): place for place in routes}

        def route(slot: Slot) -> int | None:
            if len(owners) == 1:
                return self.first("route")
            return numbered.get(tuple(_NUMBER.findall(self.columns[(*slot.names, *slot.codes)[0]])))

        found = {slot: route(slot) for slot in owners}
        return [slot._replace(route=found.get(slot)) for slot in slots]

    def _is_id_the_patients(self) -> bool:
        """A bare `id` may number the rows, so it is not trusted where another column could do."""
        if self.subject == "patient":
            return True
        taken = {place for places in self.roles.values() for place in places}
        others = (column_key(name) for place, name in enumerate(self.columns) if place not in taken)
        has_rival = any(_ABOUT_A_PATIENT.match(name) for name in others)
        return not has_rival and not (self.has("visit") and self.subject in FACT_KINDS)

    def _slots(self) -> list[Slot]:
        def of(role: str) -> list[int]:
            return self.roles.get(role, [])

        slots = []
        for kind in ("diagnosis", "procedure"):
            codes, plain, names = of(f"{kind}_code"), of(kind), of(f"{kind}_name")
            # "ICD-10" beside "Diagnosis" is a code beside its name.
            if len(codes) == len(plain) and not names:
                plain, names = [], plain
            codes = codes + plain
            if len(codes) == len(names):
                slots += [Slot(kind, (code,), (name,)) for code, name in zip(codes, names, strict=True)]
            else:
                slots += [Slot(kind, (place,), ()) for place in codes or names]
        slots += self._drug_slots(of("drug"), of("drug_name"), of("drug_code"))
        if self.has("lab", "lab_code"):
            slots.append(Slot("lab", tuple(of("lab_code")), tuple(of("lab"))))
        slots += [Slot(kind, (), (place,)) for kind in ("allergy", "active") for place in of(kind)]
        if self.subject in ("allergy", "active") and not self.has(self.subject):
            # There, a column of drugs does not hold orders.
            slots = [slot._replace(kind=self.subject) for slot in slots if slot.kind == "drug"]
        return self._with_generic(slots)

    def _drug_slots(self, names: list[int], other_names: list[int], codes: list[int]) -> list[Slot]:
        if len(names) > 1:
            paired = [(code,) for code in codes] if len(codes) == len(names) else [()] * len(names)
            return [Slot("drug", code, (name,)) for code, name in zip(paired, names, strict=True)]
        stems = {column_key(_NUMBER_OR_REMARK.sub("", self.columns[place])) for place in codes}
        if not names and len(codes) > 1 and len(stems) == 1:
            return [Slot("drug", (code,), ()) for code in codes]
        return [Slot("drug", tuple(codes), (*names, *other_names))] if names or other_names or codes else []

    def _stated_kinds(self) -> set[str]:
        """The kinds of fact in a column such as `type`, which in a table of allergies means another thing."""
        if self.subject or not self.has("kind"):
            return set()
        words = self.table.read({"kind": self.first("kind")})["kind"].unique()
        return {kind for word in words if (kind := meaning_of("kind", word)) in FACT_KINDS and kind}

    def _with_generic(self, slots: list[Slot]) -> list[Slot]:
        """Columns such as `code` and `description` are of what the table, or each row, is about."""
        codes, names = tuple(self.roles.get("code", ())), tuple(self.roles.get("name", ()))
        main = [slot for slot in slots if slot.kind not in ("allergy", "active") or slot.kind == self.subject]
        stated = self._stated_kinds()
        if len(main) == 1 and self.subject in (None, main[0].kind):
            kind = MIXED if stated - {main[0].kind} else main[0].kind
            filled = Slot(kind, main[0].codes or codes[:1], main[0].names or names)
            return [filled if slot is main[0] else slot for slot in slots]
        kind = self.subject if self.subject in FACT_KINDS else MIXED if stated else ""
        if not kind or any(slot.kind == kind for slot in slots) or (kind == MIXED and main and not codes):
            return slots
        if not codes and not names:
            # "name" is a last resort, since it is more often the patient's.
            last = self.first("value") if kind == MIXED else None
            last = self.table.find("name") if last is None else last
            names = () if last is None else (last,)
        if len(codes) > 1:
            return slots + [Slot(kind, (code,), ()) for code in codes]
        return [*slots, Slot(kind, codes, names)] if codes or names else slots


@cache
def _usual_names() -> dict[str, tuple[str, int]]:
    roles = spellings("column").items()
    return {column_key(name): (role, rank) for role, names in roles for rank, name in enumerate(names)}


def _usual_role(name: str) -> tuple[str, int] | None:
    """A column's role, and how far down the role's names it is. `DX 2` and `Date (UTC)` count too."""
    if found := _usual_names().get(column_key(name)):
        return found
    stem = _NUMBER_OR_REMARK.sub("", name)
    role, rank = _usual_names().get(column_key(stem), ("", 0))
    if role in _NUMBERED:
        return role, rank
    if not role and (numbers := list(_NUMBER.finditer(name))):  # Such as `Medication 2 Name`.
        found = _usual_names().get(column_key(name[: numbers[-1].start()] + name[numbers[-1].end() :]))
        return found if found and found[0] in _NUMBERED else None
    is_other_unit = role == "age" and not re.search(r"\by", name[len(stem) :], re.IGNORECASE)
    return None if not role or name[-1].isdigit() or is_other_unit else (role, rank + len(_usual_names()))


def _label(name: str) -> str:
    """The sheet's name, or the file's, with `PatientAllergies` as two words."""
    name = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)
    return name.rpartition(" [")[2].rstrip("]") if name.endswith("]") else bare_name(name)


def _words(label: str) -> list[str]:
    return [word for word in re.findall(r"[^\W\d_]+", label.lower()) if word not in ("icd", "test")]


def subject_of(name: str) -> str | None:
    """What a file's or sheet's name says that it holds, as `2024_lab_results.csv` does."""
    return _subject(_label(name))


def _subject(label: str) -> str | None:
    if whole := meaning_of("kind", label):
        return whole
    words = _words(label)
    pairs = {meaning_of("kind", " ".join(pair)) for pair in pairwise(words)}
    kinds = ({meaning_of("kind", word) for word in words} | pairs) & set(FACT_KINDS)
    for lasting in ("allergy", "active"):
        if kinds == {lasting, "drug"}:
            return lasting
    return kinds.pop() if len(kinds) == 1 else None
