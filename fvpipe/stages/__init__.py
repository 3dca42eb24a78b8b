"""The stages from images to results: what each computes, and from what."""
