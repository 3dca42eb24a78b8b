"""The one model: an encoder, a class embedding and a method; its file; and what it answers."""
