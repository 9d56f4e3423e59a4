"""Write examples/corpus from a small grammar of English, German, French and Spanish."""

import itertools
import random
from pathlib import Path

LANGUAGES = ("en", "de", "fr", "es")
SUBJECTS = [
    ("the teacher", "der Lehrer", "le professeur", "el profesor"),
    ("the baker", "der Bäcker", "le boulanger", "el panadero"),
    ("the girl", "das Mädchen", "la fille", "la niña"),
    ("the boy", "der Junge", "le garçon", "el niño"),
    ("the woman", "die Frau", "la femme", "la mujer"),
    ("my sister", "meine Schwester", "ma sœur", "mi hermana"),
    ("my brother", "mein Bruder", "mon frère", "mi hermano"),
    ("our neighbour", "unser Nachbar", "notre voisin", "nuestro vecino"),
]
VERBS = [
    ("buys", "kauft", "achète", "compra"),
    ("sells", "verkauft", "vend", "vende"),
    ("finds", "findet", "trouve", "encuentra"),
    ("looks for", "sucht", "cherche", "busca"),
    ("draws", "zeichnet", "dessine", "dibuja"),
    ("cleans", "putzt", "nettoie", "limpia"),
    ("repairs", "repariert", "répare", "repara"),
]
# Each noun with its gender in German, French and Spanish.
NOUNS = [
    ("car", "Auto n", "voiture f", "coche m"),
    ("house", "Haus n", "maison f", "casa f"),
    ("table", "Tisch m", "table f", "mesa f"),
    ("chair", "Stuhl m", "chaise f", "silla f"),
    ("bicycle", "Fahrrad n", "vélo m", "bicicleta f"),
    ("lamp", "Lampe f", "lampe f", "lámpara f"),
    ("boat", "Boot n", "bateau m", "barco m"),
    ("hat", "Hut m", "chapeau m", "sombrero m"),
    ("cup", "Tasse f", "tasse f", "taza f"),
]
# German stems; French and Spanish masculine and feminine forms.
COLOURS = [
    ("red", "rot", "rouge rouge", "rojo roja"),
    ("green", "grün", "vert verte", "verde verde"),
    ("blue", "blau", "bleu bleue", "azul azul"),
    ("black", "schwarz", "noir noire", "negro negra"),
    ("white", "weiß", "blanc blanche", "blanco blanca"),
]
TIMES = [
    ("today", "heute", "aujourd'hui", "hoy"),
    ("in the morning", "am Morgen", "le matin", "por la mañana"),
    ("in the afternoon", "am Nachmittag", "l'après-midi", "por la tarde"),
]
# The articles of a direct object, indefinite then definite.
ARTICLES = {
    "de": {"m": ("einen", "den"), "f": ("eine", "die"), "n": ("ein", "das")},
    "fr": {"m": ("un", "le"), "f": ("une", "la")},
    "es": {"m": ("un", "el"), "f": ("una", "la")},
}
TRAINING_ROWS = {"de": 1100, "fr": 700, "es": 450}
HELD_OUT_ROWS, MINED_ROWS, DOCUMENTS = 30, 150, 50


def thing(language, noun, colour, definite):
    """The object of a sentence, with its article and its colour in agreement."""
    if language == "en":
        return " ".join(filter(None, ["the" if definite else "a", colour, noun]))
    noun, gender = noun.split()
    article = ARTICLES[language][gender][definite]
    if not colour:
        return f"{article} {noun}"
    if language == "de":
        ending = {"m": "en", "f": "e", "n": "e" if definite else "es"}[gender]
        return f"{article} {colour}{ending} {noun}"
    return f"{article} {noun} {colour.split()[gender == 'f']}"


def sentence(language, meaning):
    *words, definite = meaning
    subject, verb, noun, colour, time = (word and word[LANGUAGES.index(language)] for word in words)
    what = thing(language, noun, colour, definite)
    if not time:
        text = f"{subject} {verb} {what}."
    elif language == "de":  # the verb comes second
        text = f"{time} {verb} {subject} {what}."
    else:
        text = f"{time}{',' if language == 'fr' else ''} {subject} {verb} {what}."
    return text[0].upper() + text[1:]


def write(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


def write_pair(stem, other, meanings):
    for language in ("en", other):
        write(Path(f"{stem}.en-{other}.{language}"), [sentence(language, meaning) for meaning in meanings])


def main(folder):
    chance = random.Random(0)
    meanings = list(itertools.product(SUBJECTS, VERBS, NOUNS, [None, *COLOURS], [None, *TIMES], [False, True]))
    chance.shuffle(meanings)

    def take(count):  # no meaning is used twice, so the held-out ones are new in every language
        return [meanings.pop() for _ in range(count)]

    held_out = {split: take(HELD_OUT_ROWS) for split in ("valid", "test")}
    for other, rows in TRAINING_ROWS.items():
        for split, chosen in {"train": take(rows), **held_out}.items():
            write_pair(folder / split, other, chosen)
    write_pair(folder / "mined" / "train", "de", take(MINED_ROWS))
    for language in ("de", "en"):
        documents = [take(chance.randint(3, 7)) for _ in range(DOCUMENTS)]
        texts = ["\n".join(sentence(language, meaning) for meaning in document) for document in documents]
        write(folder / "mono" / f"train.{language}", ["\n\n".join(texts)])


if __name__ == "__main__":
    main(Path(__file__).parent / "corpus")
