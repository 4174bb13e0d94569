"""Compare what a later release reads with what an earlier one wrote down."""


def cut_to(found, stored):
    """A later version may add fields, but must keep the others."""
    if hasattr(found, "model_dump"):
        found = found.model_dump(mode="json")
    if isinstance(stored, dict):
        return {key: cut_to(found[key], value) for key, value in stored.items()}
    if isinstance(stored, list):
        return [cut_to(*pair) for pair in zip(found, stored, strict=True)]
    return found
