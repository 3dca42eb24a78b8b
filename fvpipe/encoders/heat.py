"""Heat maps: where in an image the support for a direction among its vectors lies."""

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from fvpipe.arrays import Matrix, Vector, as_matrix
from fvpipe.encoders.base import Encoder
from fvpipe.encoders.fisher.encoder import FisherEncoder
from fvpipe.encoders.joined import Joined
from fvpipe.encoders.network import Network
from fvpipe.encoders.pixels import Pixels
from fvpipe.files.images import ImageLike, to_image

SIDE = 64  # of a map, which is stretched over the image
WINDOWS = 5  # along each side, for a network without patch tokens
WITH_TOKENS = ("dinov2", "dinov2_with_registers")


def needs_windows(encoder: Encoder) -> bool:
    """Whether a map costs as much as encoding WINDOWS x WINDOWS images."""
    if isinstance(encoder, Joined):
        return any(map(needs_windows, encoder.parts))
    return isinstance(encoder, Network) and encoder.model.config()["model_type"] not in WITH_TOKENS


def _network_support(network: Network, image: Image.Image, direction: Vector) -> Matrix:
    if needs_windows(network):
        support = network.patch_vectors(image, WINDOWS) @ direction
    else:
        from fvpipe.encoders.tokens import patch_tokens

        support = gaussian_filter(
            patch_tokens(network.model, network.resolution, image) @ direction, 0.7
        )
    # A part is not a whole image, so its score means something only beside the other parts'.
    return support - np.median(support)


def heat_map(encoder: Encoder, image: ImageLike, direction: Vector) -> Matrix:
    """(SIDE, SIDE), from -1 where the image speaks most against `direction` to 1 where most for."""
    image = to_image(image)
    if isinstance(encoder, Joined):
        shares = np.split(direction, np.cumsum([part.size for part in encoder.parts])[:-1])
        parts = zip(encoder.parts, shares, encoder.scales, strict=True)
        support = np.sum([scale**2 * heat_map(part, image, d) for part, d, scale in parts], axis=0)
    elif isinstance(encoder, Network):
        support = _network_support(encoder, image, direction)
    elif isinstance(encoder, FisherEncoder):
        support = encoder.support(image, direction)
    else:
        assert isinstance(encoder, Pixels)
        support = (encoder.transform([image]) * direction).reshape(encoder.side, -1)
    square = Image.fromarray(as_matrix(support)).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    heat = np.asarray(square)
    return heat / (np.abs(heat).max() or 1)
