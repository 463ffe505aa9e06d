"""Settling a drug's route, and choosing the ATC codes that fit it."""

from collections.abc import Sequence

from rxlucid.core.forms import Product, form_table
from rxlucid.core.routes import Route
from rxlucid.drugs import catalog
from rxlucid.drugs.catalog import Code, Entry
from rxlucid.drugs.drug import Drug, DrugKind

# A drug put on these with no code for it has none: ketoconazole shampoo is not a systemic antifungal.
SURFACES = frozenset({Route.OPHTHALMIC, Route.OTIC, Route.TOPICAL})


def routed_drug(
    text: str,
    ingredients: tuple[str, ...],
    product: Product,
    given: Route | None,
    of_brand: Route | None = None,
    entries: Sequence[Entry] = (),
    leftover: tuple[str, ...] = (),
) -> Drug:
    """The drug with its route and the codes that fit; `entries` are those that named it."""
    table = catalog.ingredients()
    apart = [table[name].codes if name in table else () for name in ingredients]
    # A form with a code of its own, such as biphasic insulin, says more than its ingredient does.
    special = (entry for entry in entries if entry is not table[entry.ingredients[0]])
    whole = next(special, None) or catalog.combinations().get(ingredients)
    groups = [whole.codes] if whole else apart
    codes = [code for group in groups for code in group]
    route = _settled(codes, product, given, of_brand)
    if route and route.systemic and usual_route(codes) and not any(map(usual_route, apart)):
        groups = apart  # Ciprofloxacin and dexamethasone by vein are not the ear drops.
    fitted = tuple(dict.fromkeys([code.atc for group in groups for code in fitting(group, route)]))
    usual = usual_route(codes) if route is None and all(groups) else None
    return Drug(text, DrugKind.DRUG, ingredients, route, product.form, fitted, leftover, usual_route=usual)


def _settled(
    codes: Sequence[Code], product: Product, given: Route | None, of_brand: Route | None
) -> Route | None:
    """The route of an order: its own field, else the one in its name, its brand's, or its form's."""
    in_name = product.route if product.route_stated else None
    stated = in_name or of_brand
    if stated in SURFACES and _is_dose_for_the_body(codes, product):
        in_name = of_brand = None
        product = product._replace(route=form_table()[product.form].usual_route if product.form else None)
    route = given or in_name or of_brand or _route_of_form(codes, product)
    if route is Route.ORAL and Route.INHALED in (in_name, of_brand, product.route):
        return Route.INHALED  # Order fields say "oral" of whatever goes in at the mouth.
    listed_routes = {one for code in codes for one in code.routes}
    if route is Route.TRANSDERMAL and route not in listed_routes and Route.TOPICAL in listed_routes:
        return Route.TOPICAL  # A lidocaine patch acts where it lies.
    if route is Route.TOPICAL and route not in listed_routes:
        if Route.TRANSDERMAL in (*listed_routes, of_brand) or product.form == "patch":
            return Route.TRANSDERMAL  # Nitroglycerin ointment and fentanyl patches reach the whole body.
        return in_name or route
    return route


def _is_dose_for_the_body(codes: Sequence[Code], product: Product) -> bool:
    """`Ciprofloxacin 500 mg (left ear)` and `prednisone tablets, eye` say where the illness is."""
    if not any(code.routes[0] is None for code in codes):
        return False
    if product.form:
        return form_table()[product.form].unit in ("tablet", "capsule")
    is_patch = any(Route.TRANSDERMAL in code.routes for code in codes)
    amounts = [one.unit in ("mg", "mcg") and not one.per_unit for one in product.strengths]
    return bool(amounts) and all(amounts) and not is_patch


def usual_route(codes: Sequence[Code]) -> Route | None:
    """The route of a drug that has no systemic use."""
    return codes[0].routes[0] if codes and all(code.local for code in codes) else None


def fitting(codes: Sequence[Code], route: Route | None) -> list[Code]:
    """The codes of a drug given by this route. With no route, those of its usual one."""
    if not codes:
        return []
    general = [code for code in codes if not code.local]
    usual = [code for code in codes if code.routes[0] is codes[0].routes[0]] if codes[0].local else general
    if route is None:
        return usual
    for wanted in (route, _broader(route)):
        if exact := [code for code in codes if wanted in code.routes]:
            # Hydrocortisone cream may go on hemorrhoids, but it has a code for the skin.
            return [code for code in exact if code.routes[0] in (wanted, None)] or exact
    if general and route in SURFACES:
        return []
    return [code for code in codes if None in code.routes] or general or usual


def _broader(route: Route) -> Route:
    if route is Route.ENTERAL:
        return Route.ORAL
    if route is Route.BUCCAL:
        return Route.OROMUCOSAL
    return Route.INJECTION if route in form_table()["injection"].routes else route


def _route_of_form(codes: Sequence[Code], product: Product) -> Route | None:
    """A form's usual route, unless the drug does not come that way: a tiotropium capsule is inhaled."""
    if product.form is None or not codes:
        return product.route
    allowed = form_table()[product.form].routes
    local = {code.routes[0] for code in codes if code.local and code.routes[0] in allowed}
    if product.route is not None and any(product.route in code.routes for code in codes):
        return product.route
    if product.form == "spray" and Route.NASAL in local and Route.INHALED in local:
        return Route.NASAL  # What is inhaled is called an inhaler.
    # Oral drops and sprays exist too, so a drug with a systemic use needs a strength in percent.
    in_percent = any(strength.unit == "%" for strength in product.strengths)
    only_local = usual_route(codes) is not None
    if product.form == "drops" or product.route is Route.TOPICAL:
        local.discard(Route.TOPICAL)
        systemic_patch = any(Route.TRANSDERMAL in code.routes for code in codes)
        only_local = only_local or (in_percent and not systemic_patch)
    return local.pop() if only_local and len(local) == 1 else product.route
