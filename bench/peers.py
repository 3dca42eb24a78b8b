"""fvpipe beside VLFeat, scikit-image, scikit-learn and the textbook SGD loop, on one thread."""

import io
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import click
import numpy as np
from PIL import Image
from skimage.feature import fisher_vector as skimage_fisher_vector
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_info

from bench import vlfeat
from bench.textbook import textbook_ale
from bench.timing import cosines, interleaved, print_ratios, require
from fvpipe.arrays import Matrix, Picture, Vector, as_matrix, signed_sqrt, unit_rows
from fvpipe.encoders.fisher import gmm, grid, sift
from fvpipe.encoders.fisher.colour import dense_colour
from fvpipe.encoders.fisher.descriptors import Descriptors, describe
from fvpipe.encoders.fisher.encoder import FisherEncoder, FisherRecipe, fit_vocabulary
from fvpipe.encoders.fisher.vector import fisher_vector
from fvpipe.files.images import ImageFile, find_images, read_image
from fvpipe.methods.ale import Ale, Ranking
from fvpipe.solvers.dual import GramRows
from fvpipe.solvers.sgd import Sampler, run_epoch
from fvpipe.threads import keep_freed_memory, one_thread

RECIPE = FisherRecipe(iterations=10)
SIZES = (10_000, 40_000, 100_000)
IMAGES_PER_SIZE = 8


def as_sklearn(mixture: gmm.Mixture, n_iterations: int = 1) -> GaussianMixture:
    """Started at `mixture`, and usable as if fitted to it."""
    model = GaussianMixture(
        len(mixture.weights), covariance_type="diag", tol=0, max_iter=n_iterations,
        weights_init=mixture.weights.astype(float) / mixture.weights.sum(dtype=float),
        means_init=mixture.means, precisions_init=1 / mixture.variances,
        init_params="random_from_data",
    )  # fmt: skip
    model.weights_, model.means_ = mixture.weights, mixture.means
    model.covariances_, model.precisions_cholesky_ = mixture.variances, mixture.variances**-0.5
    return model


def skimage_vector(points: Matrix, model: GaussianMixture) -> Vector:
    """In our layout: scikit-image puts weight terms first, and negates the deviations."""
    means, deviations = skimage_fisher_vector(points, model)[model.n_components :].reshape(2, -1)
    return unit_rows(signed_sqrt(np.concatenate([means, -deviations])))


def our_sift(*greys: Matrix) -> Matrix:
    return sift.dense_sift(greys, grid.Grid.over(greys, 4).cells())


def _vlfeat_sift(greys: list[Matrix]) -> Matrix:
    return np.vstack([vlfeat.dense_sift(grey) for grey in greys])


def _vlfeat_encode(file: io.BytesIO, encoder: FisherEncoder) -> Vector:
    """VLFeat's SIFT and Fisher code, with our decoding, pyramid, colour and PCA."""
    levels = grid.pyramid(read_image(ImageFile(file)), 5)  # type: ignore[arg-type]
    channels = {
        "sift": _vlfeat_sift([sift.to_grey(level) for level in levels]),
        "colour": dense_colour(levels, grid.Grid.over(levels, 4).cells()),
    }
    vectors = [
        vlfeat.fisher_vector(each.projection(channels[name]), each.mixture)
        for name, each in encoder.vocabularies_.items()
    ]
    return unit_rows(np.concatenate(vectors))


def _race(what: str, calls: dict, inputs: list, least: float, summary: str = "min") -> None:
    """Check each peer's outputs against ours by cosine, then time them all."""
    outputs = {name: np.vstack([call(each) for each in inputs]) for name, call in calls.items()}
    peers = [output for name, output in outputs.items() if name != "fvpipe"]
    agreement = min(getattr(np, summary)(cosines(outputs["fvpipe"], peer)) for peer in peers)
    require(agreement >= least, f"{what}, cosine {agreement}")
    loops = {name: partial(lambda f: [f(x) for x in inputs] and 0, f) for name, f in calls.items()}
    seconds = {name: total / len(inputs) for name, total in interleaved(loops, 5).items()}
    print_ratios(what, seconds, f"{summary} cosine {agreement:.6f}")


def _features(images: list[Picture], encoder: FisherEncoder, label: str) -> None:
    greys = [[sift.to_grey(level) for level in grid.pyramid(image, 5)] for image in images]
    calls: dict = {"fvpipe": lambda levels: our_sift(*levels), "VLFeat": _vlfeat_sift}
    _race(f"Dense SIFT, {label}", calls, greys, 0.999, "median")

    for name, vocabulary in encoder.vocabularies_.items():
        mixture = vocabulary.mixture
        points = [vocabulary.projection(describe(x, RECIPE.patches).channels[name]) for x in images]
        calls = {
            "fvpipe": partial(fisher_vector, mixture=mixture),
            "VLFeat": partial(vlfeat.fisher_vector, mixture=mixture),
            "scikit-image": partial(skimage_vector, model=as_sklearn(mixture)),
        }
        _race(f"Fisher vector ({name}), {label}", calls, points, 0.9999)

    files = [io.BytesIO() for _ in images]
    for image, file in zip(images, files, strict=True):
        Image.fromarray(image).save(file, "JPEG", quality=90)
    calls = {
        "fvpipe": lambda file: encoder.transform([ImageFile(file)])[0],
        "VLFeat": partial(_vlfeat_encode, encoder=encoder),
    }
    _race(f"File to 64K vector, {label}", calls, files, 0.99)


def _em(points: Matrix) -> None:
    start, fitted = gmm.start_mixture(points, 256, np.random.default_rng(0)), {}

    def by_sklearn() -> gmm.Mixture:
        model = as_sklearn(start, 10).fit(points)
        return gmm.Mixture(model.weights_, model.means_, model.covariances_)

    calls: dict[str, Callable[[], gmm.Mixture]] = {
        "fvpipe": partial(gmm.run_em, points, start, 10),
        "VLFeat": partial(
            vlfeat.run_em, points, start, 10, gmm.VARIANCE_FLOOR * points.var(axis=0)
        ),
        "scikit-learn": by_sklearn,
    }
    keep = {n: partial(lambda n: fitted.update({n: calls[n]()}), n) for n in calls}
    seconds = interleaved(keep, 2)
    scores = {name: as_sklearn(mixture).score(points) for name, mixture in fitted.items()}
    likelihoods = ", ".join(f"{name} {score:.3f}" for name, score in scores.items())
    require(scores["fvpipe"] >= scores["VLFeat"] - 0.01, likelihoods)
    what = f"EM, {len(points)} x 64, 10 iterations"
    print_ratios(what, seconds, f"log-likelihood per point: {likelihoods}")


def _ale_step(encoder: FisherEncoder, files: list[ImageFile]) -> None:
    """At CUB's size. Real vectors are repeated to fill the rows, and the embedding is random."""
    n_images, n_classes, n_attributes, n_batches = 8855, 150, 312, 6
    rng, vectors = (
        np.random.default_rng(0),
        encoder.transform([read_image(file) for file in files[:300]]),
    )
    rows, labels = rng.integers(len(vectors), size=n_images), rng.integers(n_classes, size=n_images)
    phi = unit_rows(rng.random((n_classes, n_attributes), np.float32))

    class Repeated:
        shape = (n_images, vectors.shape[1])

        def __getitem__(self, index: object) -> Matrix:
            return vectors[rows[index]]  # type: ignore[call-overload]

    X = GramRows(Repeated(), as_matrix((vectors @ vectors.T)[rows][:, rows]))

    def ours(limit: int | None) -> Ale:
        ale, sampler = Ale(rate=0.03), Sampler(labels, phi, Ranking(), seed=0)
        ale.prepare(X, labels, phi, sampler.classes)
        batches = sampler.epoch()
        sampler.epoch = lambda: islice(batches, limit)  # type: ignore[method-assign]
        run_epoch(X, sampler, [ale])
        return ale

    ale = ours(n_batches)
    batches = list(islice(Sampler(labels, phi, Ranking(), seed=0).epoch(), n_batches))
    textbook = partial(textbook_ale, Repeated(), phi, batches, ale.step_size)  # type: ignore[arg-type]
    expected = textbook()
    error = np.abs(phi.T @ ale.weights_.matrix - expected).max() / np.abs(expected).max()
    require(error < 1e-4, f"ALE's weights differ by {error}")
    seconds = interleaved({"fvpipe": partial(ours, None), "textbook": textbook}, 3)
    seconds["fvpipe"] /= n_images
    seconds["textbook"] /= sum(len(batch.labels) for batch in batches)
    print_ratios("ALE step, 64K", seconds, f"weights from equal draws differ by {error:.1g}")


def _product_rates() -> None:
    rates = {}
    shapes = {"square": (3072,) * 3, "log-densities": (256, 129, 512), "Gram": (2048, 4096, 2048)}
    for name, (m, k, n) in shapes.items():
        left, right, best = np.ones((m, k), np.float32), np.ones((n, k), np.float32), np.inf
        for _ in range(4 if m > 256 else 500):
            start = time.perf_counter()
            left @ right.T
            best = min(best, time.perf_counter() - start)
        rates[name] = 2e-9 * m * k * n / best
    shares = [f"{name} {rate:.0f} ({rate / rates['square']:.0%})" for name, rate in rates.items()]
    click.echo(f"float32 products, GFLOP/s on one core: {', '.join(shares)}")


@click.command()
@click.option("--images", type=Path, required=True, help="A folder of real photographs.")
def peers(images: Path) -> None:
    """Time the hot paths beside their peers, once their outputs agree."""
    if not vlfeat.available():
        raise click.ClickException("VLFeat is missing. On Debian: apt-get install libvlfeat-dev")
    warnings.filterwarnings("ignore", "Best performing initialization did not converge")
    names = np.random.default_rng(0).permutation(find_images(images))
    files = [ImageFile(str(images / name)) for name in names[:500]]
    keep_freed_memory()  # for the peers too, which allocate more than we do
    with one_thread():
        kernels = {pool["architecture"] for pool in threadpool_info() if "architecture" in pool}
        click.echo(f"BLAS kernel: {', '.join(sorted(kernels))}")
        _product_rates()
        pictures = [read_image(file) for file in files]
        timed = sorted(pictures[::5], key=np.size)[-IMAGES_PER_SIZE:]
        others = [each for index, each in enumerate(pictures) if index % 5]
        sample = Descriptors.join([describe(each, RECIPE.patches, 240) for each in others])
        encoder = FisherEncoder(RECIPE).with_vocabularies(
            {c: fit_vocabulary(sample, c, RECIPE) for c in sample.channels}
        )
        for size in SIZES:
            _features(
                [grid.fit_area(x, size, size) for x in timed], encoder, f"{size // 1000}K pixels"
            )
        _em(encoder.vocabularies_["sift"].projection(sample.channels["sift"]))
        _ale_step(encoder, files)
