"""Embeddings from text: skip-gram (WLE, section 5.2), LSA and sentence encoders."""

from collections.abc import Iterable, Sequence

import numpy as np

from fvpipe.arrays import Matrix, as_matrix, unit_rows
from fvpipe.errors import FvpipeError, import_extra, listing
from fvpipe.pretrained import load_pretrained

MIN_COUNT = 5
WORDS_TO_READ = 3_000_000  # a small corpus is read several times over


def skip_gram(sentences: Iterable[list[str]], tokens: Sequence[str], n_dims: int) -> Matrix:
    """The vectors of `tokens`, trained with hierarchical softmax. `sentences` is reread."""
    gensim, wanted = import_extra("gensim", "words"), set(tokens)

    def keep_classes(word: str, count: int, min_count: int) -> int:
        return gensim.utils.RULE_KEEP if word in wanted else gensim.utils.RULE_DEFAULT

    # One worker, as gensim is only repeatable with one.
    model = gensim.models.Word2Vec(
        vector_size=n_dims, sg=1, hs=1, negative=0, window=10, min_count=MIN_COUNT, workers=1
    )
    model.build_vocab(sentences, trim_rule=keep_classes)
    if missing := [token for token in tokens if token not in model.wv]:
        raise FvpipeError(f"The corpus never mentions {listing(missing, 200)}. Add text on them.")
    epochs = int(np.clip(WORDS_TO_READ // model.corpus_total_words, 1, 30))
    model.train(sentences, total_examples=model.corpus_count, epochs=epochs)
    return as_matrix(model.wv[list(tokens)])


def latent_semantics(texts: Sequence[str]) -> Matrix:
    """LSA: each text's tf-idf vector on the singular directions, strongest first."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.utils.extmath import randomized_svd

    try:
        weights = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    except ValueError as error:
        raise FvpipeError("The class descriptions hold no words.") from error
    left, singular, _ = randomized_svd(weights, min(400, *weights.shape), random_state=0)
    return as_matrix(left * singular)


def sentence_vectors(texts: Sequence[str], model: str) -> Matrix:
    """The mean token state of each text. A long text is read in windows, which are averaged."""
    tokenise, network = load_pretrained(model, "AutoTokenizer")
    vectors = []
    for text in texts:
        windows = tokenise(
            text, max_length=256, truncation=True, return_overflowing_tokens=True, padding=True,
            return_tensors="pt",
        ).to(network.device)  # fmt: skip
        mask = windows["attention_mask"]
        states = network(input_ids=windows["input_ids"], attention_mask=mask).last_hidden_state
        vectors.append(states[mask.bool()].mean(0).cpu().numpy())
    return unit_rows(as_matrix(vectors))
