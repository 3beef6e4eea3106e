"""Units, and the factors between them. Imports no TensorFlow."""

import re
from typing import NamedTuple

import numpy as np


class Unit(NamedTuple):
    measures: str
    size: float  # In the smallest or commonest unit of its kind.
    spellings: str  # The first is its name.
    zero: float = 0  # What it reads where the others of its kind read 0.


# A model's weights are stored by place in this table, so a new unit takes the place of a spare one.
UNITS = (
    Unit("", 1, ""),
    Unit("length", 1e-3, "µm μm um micron microns micrometer micrometers micrometre micrometres"),
    Unit("length", 1, "mm mms millimeter millimeters millimetre millimetres"),
    Unit("length", 10, "cm cms centimeter centimeters centimetre centimetres"),
    Unit("length", 1e3, "m meter meters metre metres"),
    Unit("length", 1e6, "km kilometer kilometers kilometre kilometres"),
    Unit("length", 25.4, "inches inch"),
    Unit("length", 304.8, "ft foot feet"),
    Unit("mass", 1e-6, "µg μg ug mcg microgram micrograms"),
    Unit("mass", 1e-3, "mg milligram milligrams"),
    Unit("mass", 1, "g gm gms gram grams"),
    Unit("mass", 1e3, "kg kgs kilogram kilograms kilo kilos"),
    Unit("mass", 453.59237, "lb lbs pound pounds"),
    Unit("mass", 28.349523125, "oz ounce ounces"),
    Unit("volume", 1, "ml cc milliliter milliliters millilitre millilitres"),
    Unit("volume", 1e3, "l liter liters litre litres"),
    Unit("time", 1 / 60, "seconds sec secs"),
    Unit("time", 1, "minutes minute min mins"),
    Unit("time", 60, "hours hour hr hrs h"),
    Unit("time", 1440, "days day"),
    Unit("time", 10_080, "weeks week wk wks"),
    Unit("time", 43_830, "months month mo mos"),
    Unit("time", 525_960, "years year yr yrs"),
    Unit("concentration", 1e-6, "ng/ml µg/l μg/l ug/l mcg/l"),
    Unit("concentration", 1e-3, "mg/l µg/ml μg/ml ug/ml mcg/ml"),
    Unit("concentration", 1e-2, "mg/dl"),
    Unit("concentration", 1, "g/l gm/l mg/ml"),
    Unit("concentration", 10, "g/dl gm/dl"),
    Unit("molarity", 1e-3, "µmol/l μmol/l umol/l"),
    Unit("molarity", 1, "mmol/l"),
    Unit("pressure", 1, "mmhg"),
    Unit("pressure", 7.50062, "kpa"),
    Unit("dose", 1, "cgy"),
    Unit("dose", 100, "gy"),
    Unit("temperature", 1, "°c ºc ℃ celsius"),
    Unit("temperature", 5 / 9, "°f ºf ℉ fahrenheit", 32),
    Unit("share", 1, "% percent"),
    Unit("share", 100, "proportion"),
)
ROOM = 64  # For units in a stored model.
PLACES = {spelling: place for place, unit in enumerate(UNITS) for spelling in unit.spellings.split()}
DECIMALS = 6  # Values are equal if they agree this far.


def conversions(target: int, decimals: int = 2) -> np.ndarray:
    """`[ROOM, 3]`: for each unit, the factor and the shift into `target`, and 10 to the decimals kept.

    A conversion that is not exact, such as from pounds, is rounded to `decimals`.
    """
    table = np.tile([1.0, 0.0, 10.0**DECIMALS], (ROOM, 1))
    goal = UNITS[target]
    for place, unit in enumerate(UNITS):
        if target and unit.measures == goal.measures:
            factor = unit.size / goal.size
            is_exact = np.isclose(np.log10(factor), np.round(np.log10(factor)), atol=1e-9)
            table[place] = (
                factor,
                goal.zero - unit.zero * factor,
                10.0 ** (DECIMALS if is_exact else decimals),
            )
    return table


def described_unit(description: str) -> int:
    """The last unit that follows "in", a comma or a bracket, or 0."""
    words = re.findall(r"(?:\bin|[,(\[])\s*(?:in\s+)?(?:degrees\s+)?([^\s,.;()\[\]]+)", description.lower())
    return next((PLACES[word] for word in reversed(words) if word in PLACES), 0)
