"""Invents discharge notes. No real patient or record lies behind them.

In a template, {a|b} is a choice and {3-9} a whole number.
"""

import random
import re

DECIDING_SENTENCES = {
    "home": [
        "The patient is going home today with {her|his} family, happy and fully independent at home.",
        "Fully recovered and independent, the patient returns home, where family will help around the house.",
        "We agreed that the patient can go home to {her|his} own house, independent and with family at home.",
        "Family will drive the patient home this afternoon, as {she|he} is independent and happy to be home.",
    ],
    "hospice": [
        "The patient is dying of terminal illness and moves to hospice for comfort until death.",
        "As the illness is terminal and death is near, the patient chose hospice and comfort while dying.",
        "We agreed on hospice for this dying patient, with comfort the only aim in terminal illness.",
        "Death is expected within weeks, so a hospice will give the dying patient terminal comfort care.",
    ],
    "rehabilitation": [
        "The patient transfers to a rehabilitation centre for daily exercise, strength training and therapy.",
        "Intensive rehabilitation is needed, so the patient moves on for gym exercise and strength training.",
        "We agreed on inpatient rehabilitation, with training and exercise therapy to rebuild strength.",
        "A rehabilitation unit has accepted the patient for {two|three} weeks of exercise and gait training.",
    ],
}

_OPENING = (
    "DISCHARGE SUMMARY (synthetic)\nThis {48-92} year old was admitted with "
    "{pneumonia|heart failure|a kidney infection|abdominal pain|dehydration|cellulitis}."
)
_SECTIONS = {
    "HISTORY": [
        "Symptoms began {2-9} days before admission and grew {slowly|steadily|quickly} worse.",
        "There was {no|some|occasional} {nausea|dizziness|cough} in the {morning|evening}.",
        "The patient reported {fever|chills|poor appetite|sweats} but denied {headache|chest pain|rash}.",
        "Past history includes {diabetes|asthma|gout|anemia} and {high blood pressure|reflux|migraine}.",
        "The {gallbladder|appendix|left cataract} was removed {5-30} years ago without complications.",
        "The patient {never smoked|stopped smoking long ago|smokes occasionally} and rarely drinks alcohol.",
        "There is {no known drug allergy|an allergy to penicillin|an allergy to latex} on record.",
        "A course of tablets from the clinic had brought {little|no|brief} relief.",
        "There had been no recent travel and no contact with anyone who was sick.",
        "The patient used to work as a {teacher|driver|clerk|farmer|cook|carpenter} and is now retired.",
        "Weight had been {stable|slightly lower|slightly higher} over the past {2-9} months.",
        "Vaccinations were {up to date|not documented|reviewed on arrival}.",
        "The last admission, {2-8} years ago, was for {a fainting spell|a minor burn|kidney stones}.",
    ],
    "EXAMINATION": [
        "On arrival the temperature was {36-38}.{0-9} and the pulse was {62-118}.",
        "Blood pressure was {102-168} over {58-94} in the {left|right} arm.",
        "Oxygen saturation was {90-99} percent on {room air|two liters of oxygen}.",
        "The patient was {alert|tired|drowsy} and answered questions {clearly|slowly}.",
        "Heart sounds were {regular|irregular} with {no|a soft} murmur.",
        "The lungs were {clear|quiet at the bases|coarse on one side} on listening.",
        "The abdomen was soft and {not|mildly} tender, with normal bowel sounds.",
        "There was {no|mild|moderate} swelling of the {ankles|lower legs}.",
        "The skin was {warm|cool} and dry, with no open wounds.",
        "Pupils were equal and the cranial nerves were intact.",
        "The neck was supple and no enlarged nodes were felt.",
        "Pulses were {present|faint|strong} in both feet and sensation was normal.",
    ],
    "RESULTS": [
        "The white cell count was {5-17}.{0-9} and the platelet count was {140-420}.",
        "Sodium was {129-144} and potassium was {3-4}.{0-9} on the first sample.",
        "Kidney function was {normal|slightly reduced|unchanged from last year}.",
        "Liver tests were {within normal limits|mildly raised} and were repeated on day {2-5}.",
        "A chest film showed {no new findings|a small effusion|patchy shadows at one base}.",
        "The heart tracing showed {sinus rhythm|occasional extra beats|no acute change}.",
        "Blood cultures showed no growth after {2-5} days.",
        "An ultrasound of the abdomen found {a simple cyst|a fatty liver|nothing of note}.",
        "Blood sugar ranged from {80-120} to {130-240} during the stay.",
        "A urine sample was {clear|cloudy} and was sent to the laboratory.",
        "Thyroid function and vitamin levels were {normal|borderline|pending at first}.",
        "A scan of the {head|chest|pelvis} was compared with earlier images and had not changed.",
    ],
    "HOSPITAL COURSE": [
        "Fluids were given through a vein for the first {2-4} days.",
        "{Antibiotics|Diuretics|Steroids} were started on admission and reviewed each morning.",
        "The {cardiology|renal|surgical|respiratory} team saw the patient on day {2-6}.",
        "Pain was treated with {simple tablets|a short course of codeine} as required.",
        "A dietitian advised {smaller meals|less salt|extra protein} and regular drinks.",
        "One episode of {confusion|vomiting|low blood pressure} overnight settled by morning.",
        "Injections were given daily to prevent blood clots.",
        "The patient moved from the admissions area to ward {2-14} on the second day.",
        "Low {potassium|magnesium|iron} was corrected with supplements.",
        "Sleep was {poor|broken|reasonable} because of noise on the ward.",
        "The drip in the {left|right} arm was replaced once after it leaked.",
        "Nurses recorded vital signs every {4-8} hours throughout the stay.",
        "The results were explained to the patient, who had time to ask questions.",
    ],
    "MEDICINES AND PLAN": [
        "The pharmacist checked the list of medicines against the clinic record.",
        "{Aspirin|Insulin|The inhaler|The water tablet} continues at the usual dose.",
        "The {evening|morning} dose of the blood pressure tablet was {halved|stopped|left unchanged}.",
        "A supply of medicines for {7-28} days has been prepared.",
        "A copy of this summary goes to the primary doctor.",
        "Written information about side effects was provided.",
        "{One laboratory result is|No results are} still awaited at the time of writing.",
        "A laxative may be taken {once|twice} a day if needed.",
        "All lines were removed and the sites were clean.",
        "Questions about this stay can be put to the ward office.",
        "Personal belongings, including {glasses|a hearing aid|a watch}, were checked and returned.",
        "The allergy record was confirmed before signing.",
    ],
}
_LATE_SHARE = 0.7  # Of notes whose deciding sentence is in the last section.


def write_note(label: str, generator: random.Random) -> str:
    sections = {
        title: generator.sample(templates, len(templates) - generator.randint(0, 2))
        for title, templates in _SECTIONS.items()
    }
    last = generator.random() < _LATE_SHARE
    sentences = list(sections.values())[-1 if last else generator.choice([0, -2])]
    sentences.insert(generator.randint(0, len(sentences)), generator.choice(DECIDING_SENTENCES[label]))
    paragraphs = [_OPENING, *(f"{title}\n{' '.join(lines)}" for title, lines in sections.items())]
    return filled_in("\n\n".join(paragraphs), generator)


def filled_in(template: str, generator: random.Random) -> str:
    while "{" in template:  # The innermost slots first.
        template = re.sub(r"\{([^{}]*)\}", lambda slot: _fill(slot[1], generator), template)
    return template


def _fill(slot: str, generator: random.Random) -> str:
    if span := re.fullmatch(r"(\d+)-(\d+)", slot):
        return str(generator.randint(int(span[1]), int(span[2])))
    return generator.choice(slot.split("|"))
