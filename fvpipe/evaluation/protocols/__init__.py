"""A file for each protocol. Its validation repeats the protocol on the training images alone."""

from fvpipe.evaluation.protocols.base import Protocol
from fvpipe.evaluation.protocols.few_shot import FewShot
from fvpipe.evaluation.protocols.full import Full
from fvpipe.evaluation.protocols.generalized import Generalized
from fvpipe.evaluation.protocols.lexicon import Lexicon
from fvpipe.evaluation.protocols.pairs import Pairs
from fvpipe.evaluation.protocols.transductive import Transductive
from fvpipe.evaluation.protocols.zero_shot import ZeroShot

PROTOCOLS: dict[str, type[Protocol]] = {
    kind.name: kind for kind in (ZeroShot, FewShot, Full, Generalized, Transductive, Pairs, Lexicon)
}
