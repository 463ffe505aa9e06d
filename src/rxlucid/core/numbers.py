"""Measured values as people write them, with a decimal point or a decimal comma."""

import polars as pl

_EITHER_WAY = r"^-?[1-9]\d{0,2}[.,]\d{3}$"  # 1,200 and 1.200.
_COMMA_WAY = r"^-?([\d.]*,\d+|\d+(\.\d{3}){2,})$"
_POINT_WAY = r"^-?([\d,]*\.\d+|\d+(,\d{2,3}){2,})$"


def readings(texts: pl.Series, groups: pl.Series, *, semicolons: bool) -> tuple[pl.Series, pl.Series]:
    """The numbers, with those that stay in doubt read by a decimal point and then by a decimal comma.

    `1,200` is read as the other numbers of its group are written. Where those do not tell, it is 1200 in a
    table with no sign of decimal commas, and 1.2 in a table with semicolons and only decimal commas.
    """
    plain = texts.str.normalize("NFKC").str.replace_all(r"^[<>≤≥=]+|[\s']", "").str.replace("−", "-")
    is_open = plain.str.contains(_EITHER_WAY)
    comma, point = (plain.str.contains(way) & ~is_open for way in (_COMMA_WAY, _POINT_WAY))
    by_point = plain.str.replace_all(",", "").cast(pl.Float64, strict=False)
    has_commas, has_points = comma.any(), point.any()
    if not has_commas and (has_points or not (semicolons and plain.filter(is_open).str.contains(",").any())):
        return by_point, by_point
    by_comma = plain.str.replace_all(r"\.(\d{3})\b", "$1").str.replace(",", ".")
    signs = pl.DataFrame({"group": groups, "comma": comma, "point": point})
    shown = signs.select(pl.col("comma", "point").any().over("group"))
    is_comma = (shown["comma"] & ~shown["point"]) | (semicolons and has_commas and not has_points)
    # Where semicolons go with decimal commas, a point in a test's limits may only have been copied.
    is_point = shown["point"] & ~shown["comma"] & (not (semicolons and has_commas))
    first, second = (
        by_comma.cast(pl.Float64, strict=False).zip_with(comma | (is_open & takes_comma), by_point)
        for takes_comma in (is_comma, ~is_point)
    )
    return first, second
