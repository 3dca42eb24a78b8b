import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

from fvpipe import FvpipeError, LabelEmbeddingClassifier, load_model
from fvpipe.model.confidence import HeldOut
from fvpipe.model.examples import nearness, sketch
from fvpipe.selection.calibration import fit_temperature

CLASSES = ["ant", "bee", "cat", "dog", "eel", "fox"]


def test_the_temperature_that_drew_the_labels_is_found():
    rng = np.random.default_rng(0)
    scores = 100 + 5 * rng.normal(size=(4000, 8))
    truth = (scores / 2.5 + rng.gumbel(size=scores.shape)).argmax(axis=1)
    assert fit_temperature(scores, truth) == pytest.approx(2.5, rel=0.05)


def test_a_few_faultless_answers_give_no_certainty():
    scores = np.eye(4)[np.arange(8) % 4]
    best = softmax(scores / fit_temperature(scores, np.arange(8) % 4), axis=1).max(axis=1)
    assert best == pytest.approx(9 / 10, abs=0.01)  # Laplace's rule of succession


@pytest.mark.parametrize("size", [8, 400])
def test_the_stated_rate_holds_on_average_even_for_a_small_sample(size):
    rng = np.random.default_rng(0)

    def draw(n):
        return HeldOut(1.0, *rng.normal(size=(2, n)), rng.normal(0.7, 0.1, size=n))

    shares = [draw(1000).share_declined(draw(size).rule(0.05)) for _ in range(200)]
    assert np.mean(shares) == pytest.approx(0.05, abs=0.01 if size > 100 else 0.05)


@pytest.mark.parametrize("method", ["prototypes", "ovr", "ridge"])
def test_probabilities_match_how_often_the_answer_is_right(method):
    rng = np.random.default_rng(0)
    y = np.arange(4600) % 6
    X = rng.normal(size=(6, 10))[y] + 2 * rng.normal(size=(4600, 10))
    classifier = LabelEmbeddingClassifier(method=method).fit(X[:600], y[:600])
    chances, right = classifier.predict_proba(X[600:]), classifier.predict(X[600:]) == y[600:]
    for half in np.array_split(np.argsort(chances.max(axis=1)), 2):
        assert chances[half].max(axis=1).mean() == pytest.approx(right[half].mean(), abs=0.06)
    assert right.mean() < 0.85


def test_it_declines_strangers_and_its_own_classes_at_the_rate_asked(home):
    home.photographs("photos", CLASSES, 30)
    home.photographs("new", CLASSES, 50, seed=1)
    home.photographs("strangers", ["owl", "pig", "rat", "yak"], 10)
    assert home.train()["declines_foreign"] > 70

    def declined(*arguments):
        return np.mean([each["answer"] is None for each in home.predict(*arguments)])

    assert declined("new") == pytest.approx(0.05, abs=0.04)
    assert declined("new", "--decline", 0.3) == pytest.approx(0.3, abs=0.1)
    assert declined("strangers") > 0.8 and declined("strangers", "--decline", 0) == 0
    home.train("--decline", 0.3)
    assert declined("new") == pytest.approx(0.3, abs=0.1)


def test_it_says_why_it_declines_and_still_ranks(home, cli):
    home.photographs("photos", CLASSES, 20)
    home.train()
    Image.new("RGB", (32, 32)).save("black.png")
    assert cli("predict", "model.h5", "black.png").stdout.startswith("black.png: none of these (")
    model = load_model("model.h5")
    first, second = (
        model.encoder.transform([f"photos/{name}/{n}.png" for n in range(20)]).mean(axis=0)
        for name in CLASSES[:2]
    )
    between = model.predict_vectors([first + t * (second - first) for t in np.linspace(0, 1, 99)])
    closest = min(between, key=lambda each: each.probabilities[0])
    assert (closest.answer, closest.declined) == (None, "unsure")
    assert set(closest.classes[:2]) == {between[0].answer, between[-1].answer} == {"ant", "bee"}


def test_a_model_of_format_1_has_no_probabilities_and_always_answers(request):
    folder = request.config.rootpath / "tests" / "formats" / "1"
    model = load_model(folder / "model.h5")
    (found,) = model.predict(folder / "first-image.jpg")
    assert found.probabilities is None and found.answer == found.classes[0]
    with pytest.raises(FvpipeError, match="not calibrated"):
        model.declining(0.1)


@pytest.mark.parametrize("method", ["ale", "ovr"])
def test_a_blank_frame_of_any_size_is_declined_at_the_least_rate(pets, method):
    pets.train("--method", method, "--protocol", "full", "--out", pets.folder / "m.h5")
    model = load_model(pets.folder / "m.h5").declining(1e-30)
    frames = [Image.new("RGB", (90, 60)), Image.new("L", (200, 300), 255), pets.images[0]]
    frames.insert(0, np.random.default_rng(5).integers(6, size=(400, 300, 3), dtype=np.uint8))
    assert [each.declined for each in model.predict(frames)] == ["none of these"] * 3 + [None]


def test_nearness_is_judged_by_the_spacing_of_the_winners_own_examples():
    rng = np.random.default_rng(0)
    labels, centres = np.repeat([0, 1, 2], [40, 40, 1]), np.eye(4, 200)

    def around(classes, spreads):
        return centres[classes] + np.c_[spreads] * rng.normal(size=(len(classes), 200))

    sketches = sketch(around(labels, np.choose(labels, [0.01, 0.04, 0.02])))
    winners = np.array([0, 1, 0, 2, 2, 3])
    vectors = around(winners, [0.01, 0.04, 0.04, 0.02, 0.2, 0.02])
    tight, loose, stray, lone, far, without = nearness(vectors, winners, sketches, labels)
    assert max(abs(tight), abs(loose), abs(lone)) < 0.4 and max(stray, far) < -1.5 and not without
