"""Format 2's lexical parts, which knew no scopes. Importing this lets its models be built."""

from skin_tf.lexical import bags, sentence_scorer
from skin_tf.storage import format_2_text
from skin_tf.text.cases import SPLITTERS
from skin_tf.text.ngrams import KINDS

SPLITTERS["format_2"] = format_2_text.split_sentences
KINDS["quantities"] = format_2_text.quantities


class Characters(bags.Characters):
    kind = "characters"


class Quantities(bags.Quantities):
    kind = "quantities"


class SentenceScorer(sentence_scorer.SentenceScorer):
    kinds = ("stems", "quantities")
    caution = 0.0
