"""Sources of class embeddings, by the name that --embedding takes."""

from fvpipe.embeddings import (
    attributes,
    codes,
    glyphs,
    hierarchy,
    lsa,
    names,
    phoc,
    synthesis,
    text,
    words,
)
from fvpipe.embeddings.base import Source

SOURCES: dict[str, type[Source]] = {
    "attributes": attributes.Attributes,
    "hierarchy": hierarchy.Hierarchy,
    "words": words.WordVectors,
    "lsa": lsa.LatentSemantics,
    "text": text.SentenceVectors,
    "names": names.NameVectors,
    "glyphs": glyphs.Glyphs,
    "phoc": phoc.CharacterPyramid,
    "synthesis": synthesis.Synthesis,
    "gaussian": codes.GaussianCodes,
    "hadamard": codes.HadamardCodes,
    "identity": codes.IdentityCodes,
    "none": codes.NoCodes,
}
