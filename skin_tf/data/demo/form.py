"""Invents a form's answers, and writes them into a note among other numbers and dates."""

import datetime
import random
from typing import Any

from skin_tf.data.demo.notes import filled_in
from skin_tf.data.fields import CHOICES_SEPARATOR, NOT_STATED

DEMO_FIELDS = "smoking,procedures:choices,weight_kg:number,ejection_fraction:number,admitted:date"

_BLANK_SHARE, _UNSTATED_SHARE = 0.08, 0.15
_SMOKING = {"never smoked": "never", "stopped smoking": "former", "smokes occasionally": "current"}
_PROCEDURES = {
    "drainage": "{Fluid was drained from the chest|The chest was drained} on day {2-5}.",
    "endoscopy": "{An endoscopy was performed|The patient underwent endoscopy} on day {2-5}.",
    "transfusion": "{A blood transfusion was given|The patient had a transfusion of two units}.",
}
_WEIGHT = "{The patient weighed # kg.|Weight on the ward was # kg.|Weight: #kg.|The scales read # kilograms.}"
_OTHER_WEIGHT = "{A year ago the weight was {50-110} kg.|The target weight is {55-90} kg.}"
_EJECTION = (
    "{The ejection fraction was #%.|An echocardiogram gave an ejection fraction of # percent.|"
    "Echo: LVEF #%.|EF is now estimated at #%.}"
)
_OTHER_EJECTION = "{An old study had shown an ejection fraction of {20-70}%.|Hematocrit was {28-48}%.}"
_ADMITTED = "{Date of admission: #.|The patient was admitted on #.|This stay began on #.}"
_OTHER_DATES = {  # Each sentence, and the range of its days after admission.
    "HISTORY": ("{The last clinic visit was on #.|Blood was last tested on #.}", -300, -10),
    "MEDICINES AND PLAN": ("{Date of discharge: #.|A clinic visit is booked for #.}", 6, 30),
}
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def add_form(note: str, generator: random.Random) -> tuple[str, dict[str, Any]]:
    """Returns the longer note and its row of the table, in which None is a cell that nobody filled."""
    paragraphs = {each.partition("\n")[0]: each for each in note.split("\n\n")}

    def add(section: str, template: str, value: Any = "") -> None:
        title, _, body = paragraphs[section].partition("\n")
        sentences = body.replace(". ", ".\n").split("\n")
        sentence = filled_in(template, generator).replace("#", str(value))
        sentences.insert(generator.randint(0, len(sentences)), sentence)
        paragraphs[section] = f"{title}\n{' '.join(sentences)}"

    def state(section: str, template: str, value: Any, written: str | None = None) -> Any:
        if generator.random() < _UNSTATED_SHARE:
            return NOT_STATED
        add(section, template, written or value)
        return value

    day = datetime.date(2018, 1, 1) + datetime.timedelta(generator.randrange(6 * 365))
    weight = generator.choice([generator.randint(45, 120), generator.randint(450, 1200) / 10])
    procedures = [name for name in _PROCEDURES if generator.random() < 0.3]
    row = {
        "smoking": next((answer for words, answer in _SMOKING.items() if words in note), NOT_STATED),
        "procedures": CHOICES_SEPARATOR.join(procedures) or NOT_STATED,
        "weight_kg": state("EXAMINATION", _WEIGHT, weight),
        "ejection_fraction": state("RESULTS", _EJECTION, generator.randint(20, 70)),
        "admitted": state("HISTORY", _ADMITTED, day.isoformat(), _written(day, generator)),
    }
    for name in procedures:
        add("HOSPITAL COURSE", _PROCEDURES[name])
    for section, template in (("HISTORY", _OTHER_WEIGHT), ("RESULTS", _OTHER_EJECTION)):
        if generator.random() < 0.6:
            add(section, template)
    for section, (template, *days) in _OTHER_DATES.items():
        add(section, template, _written(day + datetime.timedelta(generator.randint(*days)), generator))
    row = {name: None if generator.random() < _BLANK_SHARE else value for name, value in row.items()}
    return "\n\n".join(paragraphs.values()), row


def _written(day: datetime.date, generator: random.Random) -> str:
    month = _MONTHS[day.month - 1]  # `strftime` would name it in the machine's language.
    return generator.choice(
        [
            day.isoformat(),
            f"{day.day} {month} {day.year}",
            f"{month} {day.day}, {day.year}",
            f"{day.day:02}-{month[:3]}-{day.year}",
        ]
    )
