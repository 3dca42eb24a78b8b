"""Attribute label embedding (section 3.2): the class's row of the attribute table."""

from fvpipe.arrays import Matrix
from fvpipe.embeddings.base import Descriptions, Source


class Attributes(Source):
    reads = "attributes"
    extends = side_information = True

    def width(self, descriptions: Descriptions) -> int:
        return len(descriptions.attribute_names)

    def embed(self, descriptions: Descriptions) -> Matrix:
        assert descriptions.attributes is not None
        self.columns_ = descriptions.attribute_names
        return descriptions.attributes
