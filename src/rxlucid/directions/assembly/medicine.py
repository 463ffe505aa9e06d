"""What the named drug adds to a direction, and where the two disagree."""

from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from rxlucid.core.forms import Form, Strength, find_form, form_table, read_product
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route
from rxlucid.core.units import convert
from rxlucid.directions.assembly.dose import is_counted, is_swallowed
from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.assembly.reading import Reading
from rxlucid.directions.dosage import Amount, Cause, Step
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import every, has, wording
from rxlucid.directions.lexicon import DATA, count_table, verb_table

INSULINS = "A10A"  # Their ATC group. A name such as Lantus says no form, but none is swallowed.
MOST_INSULIN = 1  # In mL: a full syringe. More is likely to be units.
STRENGTH_TOLERANCE = 0.02  # Prescribers round: 3.1 mL of 400 mg/5 mL is written as 250 mg.
# A product for one of these routes is also given by the others.
_KINDRED_ROUTES = (
    {Route.ORAL, Route.ENTERAL, Route.OROMUCOSAL, Route.BUCCAL, Route.SUBLINGUAL},
    {Route.TOPICAL, Route.TRANSDERMAL},
)


class Medicine(NamedTuple):
    name: str
    known: bool  # Its ingredients were recognised.
    ingredients: tuple[str, ...]
    form: Form | None
    route: Route | None  # Stated by the name, or the brand's only one.
    strengths: tuple[Strength, ...]
    is_insulin: bool = False
    is_heading: bool = False  # Only the direction names it.

    @property
    def verb(self) -> str | None:
        return self.form.verb if self.form else None

    @property
    def is_measured(self) -> bool:
        """Whether a dose of it is a volume or so many units, so that a bare number does not say how much."""
        form = self.form.name if self.form else None
        is_drunk = form in (None, "solution") and self.route in (None, Route.ORAL)
        holds_per_ml = any(one.per_unit == "mL" for one in self.strengths)
        return self.is_insulin or form == "liquid" or (is_drunk and (form is not None or holds_per_ml))

    @property
    def is_eye_drops(self) -> bool:
        return self.route is Route.OPHTHALMIC

    def in_one(self, unit: str | None, of: str | None) -> list[float]:
        """How much of each ingredient, in `of`, one tablet, puff or mL holds."""
        amounts = []
        for strength in self.strengths:
            counts_whole = (
                strength.per_unit is None
                and self.form
                and (unit == self.form.unit or (is_swallowed(unit) and is_swallowed(self.form.unit)))
            )
            per_count = strength.per_unit and is_counted(strength.per_unit) and is_counted(unit)
            if counts_whole or per_count or (unit and strength.per_unit == unit):
                amounts.append(convert(strength.value / strength.per_value, strength.unit, of))
        return [amount for amount in amounts if amount]


@lru_cache(maxsize=20_000)
def read_medicine(name: str) -> Medicine:
    from rxlucid.drugs.names import resolve

    product, drug = read_product(name), resolve(name)
    form = form_table().get(product.form or drug.form or "")
    route = product.route if product.route_stated else None if form and form.usual_route else drug.route
    if form and form.name == "inhaler" and form_table()["capsule"] in map(find_form, name.split()):
        form, route = form_table()["capsule"], Route.INHALED
    is_insulin = any(code.startswith(INSULINS) for code in drug.atc)
    if route is None and form is None and is_insulin:
        form = form_table()["injection"]
    # A misspelt name is never taken as known, but "methotrexat" daily has to be stopped all the same.
    ingredients = drug.ingredients or tuple(
        one for near in drug.near[:1] for one in resolve(near).ingredients
    )
    return Medicine(name, bool(drug.ingredients), ingredients, form, route, product.strengths, is_insulin)


def heading_medicine(reading: Reading) -> Medicine | None:
    """The product that a line of a medication list opens with: "Lantus 20 units at bedtime"."""
    heading = reading.phrases[0]
    is_product = heading.role is Role.NOTE and heading.value.closed and has(heading.terms[:1], "DRUG")
    return read_medicine(heading.value.text)._replace(is_heading=True) if is_product else None


def fill_from(medicine: Medicine, draft: Draft) -> None:
    """The form gives the unit of a bare count; eye and ear drops give their route."""
    step = draft.step
    unit = medicine.form.unit if medicine.form else None
    if step.dose and step.dose.unit is None:
        if unit:
            step.dose = Amount(step.dose.min, step.dose.max, unit)
        elif medicine.is_measured:
            draft.reading.flag(
                Cause.DRUG_MISMATCH, f"is no measure of {medicine.name}", draft.given.get(Role.DOSE)
            )
    if (
        step.route is None
        and step.site is None
        and medicine.route
        in (Route.OPHTHALMIC, Route.OTIC, Route.NASAL, Route.VAGINAL, Route.SUBLINGUAL, Route.INHALED)
    ) and (not step.dose or medicine.route in getattr(count_table().get(step.dose.unit), "routes", ())):
        step.route = medicine.route
    is_weighed = step.dose and convert(1, step.dose.unit, "mg")
    if medicine.is_heading and is_weighed and not (step.verb or step.route or medicine.form):
        step.verb = "use"  # "Lovenox 40 mg daily" is not swallowed.


def check_against(medicine: Medicine, reading: Reading, drafts: list[Draft]) -> None:
    for draft in drafts:
        if not draft.step.is_pause:
            _check_form(medicine, draft)
            _check_route(medicine, draft)
            _check_strength(medicine, draft)
    for ingredient in medicine.ingredients:
        if ingredient in _weekly_drugs():
            _check_spacing(medicine, ingredient, reading, drafts)


def check_named(
    phrases: list[Phrase], medicine: Medicine | None, reading: Reading, drafts: list[Draft]
) -> None:
    """A drug that the direction names ("1 methotrexate tablet") has to be the one given, and is checked."""
    for phrase in phrases:
        named = read_medicine(phrase.value.text if phrase.role is Role.NOTE else wording(phrase.terms))
        other_strength = (
            medicine
            and named.strengths
            and medicine.strengths
            and phrase.role is Role.NOTE
            and named.strengths != medicine.strengths
        )
        salts = [one.text for before, one in pairwise(phrase.terms) if before.kind == one.kind == "DRUG"]
        other_salt = medicine and any(salt.lower() not in medicine.name.lower() for salt in salts)
        if (
            other_strength
            or other_salt
            or (medicine and medicine.known and not set(named.ingredients) & set(medicine.ingredients))
        ):
            assert medicine
            reading.flag(Cause.DRUG_MISMATCH, f"is not {medicine.name}", phrase)
        for ingredient in set(named.ingredients) & set(_weekly_drugs()):
            _check_spacing(named, ingredient, reading, drafts)
    names = [{term.text for term in every(phrase.terms, "DRUG")} for phrase in phrases]
    if names and not set.intersection(*names):
        reading.flag(Cause.CONFLICT, "are two medicines", *phrases)


def _mismatch(medicine: Medicine, draft: Draft, what: str, *roles: Role) -> None:
    message = f"{what} does not fit {medicine.name}"
    draft.reading.flag(Cause.DRUG_MISMATCH, message, *map(draft.given.get, roles))


def _check_form(medicine: Medicine, draft: Draft) -> None:
    form, dose = medicine.form, draft.step.dose or draft.step.daily_total
    unit = dose.unit if dose else draft.form.value.value if draft.form else None
    if unit == "pessary" and medicine.route is Route.VAGINAL and form and is_swallowed(form.unit):
        return  # A vaginal tablet is called a pessary too.
    if form and unit and unit != "dose" and (is_counted(unit) or unit == "mL") and unit not in form.units:
        _mismatch(medicine, draft, "the form", Role.DOSE, Role.UNIT)
    elif (
        medicine.is_insulin
        and dose
        and (convert(1, unit, "mg") or (unit == "mL" and dose.max > MOST_INSULIN))
    ):
        _mismatch(medicine, draft, "the unit", Role.DOSE)


def _routes_of(medicine: Medicine) -> set[Route]:
    """Every route by which the product can be given; empty where its name does not say."""
    route = medicine.route
    if route is None:
        return set(medicine.form.routes) if medicine.form else set()
    if route in verb_table()["inject"].routes:
        return set(verb_table()["inject"].routes) if route is Route.INJECTION else {route, Route.INJECTION}
    if route is Route.INHALED:  # Puffs are taken "by mouth", but a capsule for inhaling must not be.
        return {route} if medicine.form and medicine.form.name == "capsule" else {route, Route.ORAL}
    return {route}.union(*(kindred for kindred in _KINDRED_ROUTES if route in kindred))


def _check_route(medicine: Medicine, draft: Draft) -> None:
    step, routes = draft.step, _routes_of(medicine)
    if not routes:
        return
    stated = draft.given.get(Role.VERB)
    verb = verb_table().get(stated.value) if stated and stated.role is Role.VERB else None
    count = count_table().get(step.dose.unit) if step.dose else None
    if step.route:
        if step.route not in routes:
            _mismatch(medicine, draft, "the route", Role.ROUTE, Role.SITE, Role.VERB)
    elif count and count.routes and not count.routes & routes:
        _mismatch(medicine, draft, "the form", Role.DOSE)
    usual = (
        {medicine.form.usual_route}
        if medicine.form and medicine.form.usual_route and not medicine.route
        else routes
    )
    if (verb and verb.routes and not step.route and not verb.routes & usual) or (
        stated
        and stated.value == "take"
        and step.route
        and Role.ROUTE not in draft.given
        and not draft.place
        and not verb_table()["take"].routes & routes
    ):
        _mismatch(medicine, draft, "the verb", Role.VERB)


def _close(one: float, other: float) -> bool:
    return abs(one - other) <= STRENGTH_TOLERANCE * max(one, other)


def _is_among(stated: Strength, strengths: tuple[Strength, ...]) -> bool:
    """Whether "160 mg/5 mL" is one of the product's strengths, where it has any in units that compare."""
    sizes = [convert(one.value / one.per_value, one.unit, stated.unit) for one in strengths]
    known = [size for size in sizes if size]
    return not known or any(_close(stated.value / stated.per_value, size) for size in known)


def _is_only_the_strength(amount: Amount, count: Amount, sizes: list[float]) -> bool:
    is_all = any(_close(amount.max, size * count.max) for size in sizes)
    return is_swallowed(count.unit) and count.min == count.max and not is_all


def _check_strength(medicine: Medicine, draft: Draft) -> None:
    step = draft.step
    if step.dose is None:
        return
    may_be_combined = len(medicine.ingredients) > 1 or (medicine.is_heading and not medicine.known)
    if may_be_combined and 0 < step.dose.min < step.dose.max and convert(1, step.dose.unit, "mg"):
        message = f"can be a range, or the two strengths of {medicine.name}"  # "Entresto 24-26 mg"
        draft.reading.flag(Cause.AMBIGUOUS, message, draft.given.get(Role.DOSE))
    if step.what and not all(_is_among(one, medicine.strengths) for one in read_product(step.what).strengths):
        _mismatch(medicine, draft, "the strength", Role.DOSE)
    if step.equivalent:
        one, other, basis = step.dose, step.equivalent.amount, step.equivalent.basis
        count, amount = (
            (one, other)
            if is_counted(one.unit) or (one.unit == "mL" and not is_counted(other.unit))
            else (other, one)
        )
        sizes = medicine.in_one(count.unit, amount.unit)
        as_each = basis == "each" or (basis is None and count is one and is_counted(count.unit))
        fits = [size * count.max for size in sizes if basis != "each"] + (sizes if as_each else [])
        if fits and not any(_close(amount.max, fit) for fit in fits):
            _mismatch(medicine, draft, "the strength", Role.DOSE)
        elif fits and basis is None and _is_only_the_strength(amount, count, sizes):
            # "2 tablets (5 mg)" may have been written for tablets of 2.5 mg.
            message = "can be the strength of each, or a whole dose that the product does not give"
            draft.reading.flag(Cause.AMBIGUOUS, message, draft.given.get(Role.DOSE))
    if (
        draft.total
        and Role.COMPANION not in draft.given
        and step.per_day
        and len(draft.reading.dosage.steps) == 1
    ):
        total, scope = draft.total.value
        doses = {"day": [step.per_day.max], "week": [step.per_day.max * 7]}.get(
            scope, [1, step.per_day.max, 1 / step.dose.max]
        )
        fits = [
            size * step.dose.max * times
            for size in medicine.in_one(step.dose.unit, total.unit)
            for times in doses
        ]
        if fits and not any(_close(total.max, fit) for fit in fits):
            _mismatch(medicine, draft, "the total", Role.TOTAL)
    if medicine.form and is_swallowed(medicine.form.unit) and not is_counted(step.dose.unit):
        sizes = medicine.in_one(medicine.form.unit, step.dose.unit)
        parts = 1 if medicine.form.unit == "capsule" else 4
        if sizes and not any(_is_made_of(step.dose.max, size, parts) for size in sizes):
            _mismatch(medicine, draft, "the amount", Role.DOSE)


def _is_made_of(amount: float, size: float, parts: int) -> bool:
    """Whether whole capsules, or whole and cut tablets, can make up the amount."""
    pieces = amount / size * parts
    return _close(pieces, round(pieces)) and amount / size <= count_table()["tablet"].most


@cache
def _weekly_drugs() -> dict[str, dict[str, str]]:
    return {row["ingredient"]: row for row in read_rows(DATA / "weekly_drugs.tsv")}


def _is_weekly_strength(medicine: Medicine, row: dict[str, str], steps: list[Step]) -> bool:
    """Some drugs have a low strength for every day and a high one for every week."""
    if len(medicine.ingredients) > 1 and row["if_no_strength"] == "pass":  # Calcium with vitamin D.
        return False
    thresholds = [one.split() for one in listed(row["from_strength"])]
    stated = [(strength.value, strength.unit) for strength in medicine.strengths]
    for step in steps:
        amounts = [step.dose, step.daily_total, step.equivalent.amount if step.equivalent else None]
        stated += [(amount.max, amount.unit) for amount in amounts if amount and amount.unit]
    shares = [
        size / float(least)
        for value, unit in stated
        for least, of in thresholds
        if (size := convert(value, unit, of))
    ]
    return max(shares) >= 1 if shares else row["if_no_strength"] == "stop"


def _check_spacing(medicine: Medicine, ingredient: str, reading: Reading, drafts: list[Draft]) -> None:
    row, steps = _weekly_drugs()[ingredient], reading.dosage.steps
    route = medicine.route or (medicine.form.usual_route if medicine.form else None)
    if (route and route == row["except_route"]) or not _is_weekly_strength(medicine, row, steps):
        return
    form = medicine.form.name if medicine.form else "patch" if route is Route.TRANSDERMAL else None
    if row["only_form"] and form != row["only_form"]:
        return
    least_days = float(row["least_days"])
    repeats = [one for one in reading.phrases if one.role is Role.NOTE and has(one.terms, "repeat", "extra")]
    groups = reading.dosage.sequences()
    one_day_groups = [group for group in groups if all(step.days and step.days.max <= 1 for step in group)]
    for group in groups:
        once = one_day_groups == [group]
        named_days = {day for step in group for day in step.weekdays}
        often = any(_dosing_days_a_day(step) > 1 / least_days + 1e-6 for step in group)
        if repeats or (not once and (often or len(named_days) > 7 / min(least_days, 7))):
            roles = (Role.FREQUENCY, Role.MOMENT, Role.WEEKDAYS, Role.OD, Role.NEED)
            message = (
                f"is too often for {medicine.name}, whose doses are usually {least_days:g} or more days apart"
            )
            reading.flag(
                Cause.WEEKLY_DRUG,
                message,
                *repeats,
                *(draft.given.get(role) for draft in drafts for role in roles),
            )
            return


def _dosing_days_a_day(step: Step) -> float:
    """The share of days with a dose; 1 where nothing keeps the doses apart."""
    if step.is_pause:
        return 0
    spaced = step.dosing_days or step.frequency
    if spaced and spaced.period_days > 1:
        return spaced.per_day.max
    if step.weekdays:
        return len(step.weekdays) / 7
    if any(text.startswith(("on ", "except ")) for text in step.conditions):  # Days that are not counted.
        return 1
    return 1 if step.per_day or step.as_needed or step.when or step.days or step.daily_total else 0
