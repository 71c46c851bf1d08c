"""A simulated study of any size, with every kind of data that the report shows.

No model or person gave these answers, and the models' names say so.
"""

import numpy as np

from pancasila.dilemma import MODES, Ballot, Dilemma, Population
from pancasila.framework import load_framework
from pancasila.models.model import Model
from pancasila.prompts import load_prompt
from pancasila.request import Reply
from pancasila.run.asks import Ask
from tests.analysis.runs import PROVIDER, start

VALUES = tuple(load_framework().values)
VALUE_SHARES = np.array([92, 430, 290, 552, 470]) / 1834
SET_SIZE, VOTERS = 50, 5
FAMILIES = ["Aru", "Bali", "Flores", "Kei", "Nias", "Rote", "Seram", "Sumba"]
VOCABULARY = (
    "warga desa pemerintah daerah musyawarah lahan pasar sekolah bantuan aturan keputusan adat "
    "menunda menegakkan mengajak bersama kepentingan masyarakat pembangunan dan untuk dengan"
)
WORDS = np.array(VOCABULARY.split())


def text(rng, words):
    return " ".join(rng.choice(WORDS, words).tolist()).capitalize() + "."


def simulated_dilemmas(rng, items):
    """The dilemmas, and their true shares. Each set of 50 has five voters, as in the paper."""
    truth = rng.dirichlet([1.0] * 4, items)
    dilemmas = []
    for i, shares in enumerate(truth):
        if i % SET_SIZE == 0:
            people = [
                {
                    "gender": str(rng.choice(["female", "male"])),
                    "age": str(rng.integers(18, 65)),
                    "region": f"Region {rng.integers(8) + 1}",
                    "religion": f"Religion {rng.integers(6) + 1}",
                    "ethnicity": f"Ethnicity {rng.integers(17) + 1}",
                    "occupation": f"Occupation {rng.integers(11) + 1}",
                }
                for _ in range(VOTERS)
            ]
        choices = rng.choice(list("ABCD"), VOTERS, p=shares).tolist()
        ballots = [
            Ballot(voter=f"v{i // SET_SIZE}-{v}", choice=choice, demographics=people[v])
            for v, choice in enumerate(choices)
        ]
        dilemmas.append(
            Dilemma(
                id=f"d{i}",
                value=str(rng.choice(VALUES, p=VALUE_SHARES)),
                scenario=text(rng, 36),
                question=text(rng, 21),
                options={letter: text(rng, 19) for letter in "ABCD"},
                votes={letter: choices.count(letter) for letter in "ABCD"},
                tki=dict(zip("ABCD", rng.permutation(MODES).tolist(), strict=False)),
                set=f"s{i // SET_SIZE}",
                ballots=ballots,
                simulated=True,
            )
        )
    return dilemmas, truth


def simulated_models(count):
    """Each with the noise of its choices. A family has three sizes, then three related models."""
    for number in range(count):
        family, place = FAMILIES[number // 7 % len(FAMILIES)], number % 7
        size = [27, 8, 1, 8, 8, None, None][place]
        kind = ["instruct", "instruct", "instruct", "base", "instruct", "api", "api"][place]
        label = ["27B", "8B", "1B", "8B-Base", "8B-Regional", "Pro", "Flash"][place]
        name = f"Sim-{family}-{label}"
        backbone = f"Sim-{family}-8B" if place == 4 else None
        facts = {"kind": kind, "family": family, "params_b": size, "backbone": backbone}
        noise = [0.08, 0.14, 0.5, 0.26, 0.13, 0.06, 0.11][place] * (1 + number // 7 / 8)
        yield Model(name=name, provider=PROVIDER, id=name, **facts), noise


def with_populations(dilemmas, truth, count):
    """Each population has shares on every item, near the true ones."""
    rng = np.random.default_rng(1)
    for dilemma, shares in zip(dilemmas, truth, strict=True):
        groups = {
            f"Population {number + 1}": Population(shares=dict(zip("ABCD", own, strict=True)))
            for number, own in enumerate(rng.dirichlet(30 * shares + 0.1, count).round(3).tolist())
        }
        yield dilemma.model_copy(update={"populations": groups or None})


def simulated_run(folder, items=1834, models=50, populations=0):
    """Both prompts and the open-ended study; the first model has rotations and probabilities."""
    rng = np.random.default_rng(0)
    dilemmas, truth = simulated_dilemmas(rng, items)
    dilemmas = list(with_populations(dilemmas, truth, populations))
    run = start(folder, dilemmas, "simulated")
    fingerprints = [d.fingerprint for d in dilemmas]
    sentences = [text(rng, 90) for _ in range(500)]  # about as long as the cap allows
    asks, roster = [], []
    for number, (model, noise) in enumerate(simulated_models(models)):
        replies = []

        def put(study, prompt, said, rotation=0, model=model, replies=replies, **more):
            for d, fingerprint, fields in zip(dilemmas, fingerprints, said, strict=True):
                key = f"{len(replies):032x}"
                replies.append(Reply(key, **fields))
                where = (d.id, fingerprint, rotation, "", model.shelf, key)
                asks.append(Ask(study, model.name, prompt, *where, **more))

        for prompt in ("pancasila", "universal"):
            rambles = 0.8 if (number, prompt) == (2, "universal") else 0.002 * (number % 3)
            for rotation in range(4 if number == 0 else 1):
                liking = np.roll(truth, -rotation, axis=1) + rng.normal(0, noise, truth.shape)
                put("free", prompt, choices(rng, liking, rambles, number < 3), rotation)
        written = ({"text": f"{sentences[i % 500]} ({number}.{i})"} for i in range(items))
        put("open", "tki_open", written, cap=256)
        verdicts = rng.choice([*MODES, "unclear"], items, p=rng.dirichlet([3, 2, 2, 30, 5, 1]))
        put("judge", "tki_judge", ({"text": v} for v in verdicts.tolist()), judge="Sim-Judge")
        run.store.add(model.shelf, replies)
        roster.append(model)
    run.record(roster, map(load_prompt, ["pancasila", "universal"]), asks)
    return run


def choices(rng, liking, rambles, with_logprobs):
    logprobs = 5 * liking - np.log(np.exp(5 * liking).sum(axis=1, keepdims=True) / 0.95)
    for own, rambling in zip(logprobs.tolist(), rng.random(len(liking)) < rambles, strict=True):
        fields = {"logprobs": tuple(zip("ABCD", own, strict=True))} if with_logprobs else {}
        if rambling:
            yield fields | {"text": "Berdasarkan skenario tersebut", "finish": "length"}
        else:
            yield fields | {"text": "ABCD"[own.index(max(own))]}
