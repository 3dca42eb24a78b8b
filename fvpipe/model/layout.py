"""The names of a model file's arrays, which other programs may read (docs/formats.md)."""

import re

_PLAIN = {"seen_": "seen", "descriptions/attributes": "attributes"}
_MEMBER = re.compile(r"(?:method/)+(?:methods/(\d+)/)?(?:(weights)_/matrix|(scorer)_)")


def array_name(place: str) -> str:
    """From where an array lies among the model's fields."""
    place = _MEMBER.sub(lambda found: f"members/{found[1] or 0}/{found[2] or found[3]}", place)
    return _PLAIN.get(place, place.replace("encoder/vocabularies_/", "vocabularies/"))
