"""The SGD core and the batch learners (section 3.3). Arrays in, arrays out."""
