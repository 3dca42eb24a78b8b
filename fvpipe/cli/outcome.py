"""What `train` prints of a run."""

from typing import Any

from fvpipe.display.chance import chance_text
from fvpipe.errors import listing

MEASURES = {
    "hierarchical_loss": "hierarchical loss",
    "error_distance": "tree distance of errors",
    "class_to_image_map": "class-to-image mAP",
    "image_to_image_map": "image-to-image mAP",
    "attribute_auc": "attribute AUC",
    "attributes_skipped": "constant attributes skipped",
}


def _estimate(record: dict[str, Any]) -> list[str]:
    how = "by cross-validation on" if record["cross_validated"] else "on the held-out"
    interval = "95% interval: {:.1f}% to {:.1f}%".format(*record["interval"])
    weakest = ("{class} ({right:.0f} of {tested} right)".format(**c) for c in record["weakest"])
    lines = [f"{interval}, {how} {record['n_test']} photographs"]
    if (among_all := record.get("class_accuracy_among_all")) is not None:
        chance = chance_text(100 / (record["n_classes"] + record["n_described_only"]))
        rivals = "when the classes without photographs compete too"
        lines += [f"{among_all:.1f}% mean per class {rivals} (chance {chance}%)"]
    lines += [f"weakest: {', '.join(weakest)}"] * bool(record["weakest"])
    return lines + [f"not tested: {listing(record['untested'], 5)}"] * bool(record["untested"])


def _declining(record: dict[str, Any]) -> str:
    line = f"declines about {record['declines']:.3g}% of the photographs of its own classes"
    foreign = record["declines_foreign"]
    return line if foreign is None else f"{line}; of classes held out, it declined {foreign:.0f}%"


def describe_run(record: dict[str, Any], details: bool) -> str:
    """The score that won a search is never among the figures: it flatters the winner."""
    is_estimate = "n_classes" in record
    lines = [
        "{title}: {method} on {features}, {n_classes} classes"
        if is_estimate
        else "{title}: {method}, {protocol}, {features}, {split} split, seed {seed}"
    ]
    if record.get("n_described_only"):
        lines[0] += ", and {n_described_only} without photographs that the test leaves out"
    if record["accuracy"] is not None:
        lines += [
            "{class_accuracy:.1f}% mean per class, {accuracy:.1f}% per image "
            f"(chance {chance_text(record['chance'])}%)"
        ]
    elif is_estimate or record["protocol"] == "full":
        lines += ["no accuracy: to measure it, give two or more photographs of a class"]
    else:
        lines += [
            "no accuracy: to measure it, list two or more classes under `unseen`, "
            "or add --protocol full"
        ]
    if record.get("equal_sizes"):
        lines += ["the test classes were declared to be equally large"]
    if "harmonic" in record:
        lines += ["seen {seen:.1f}%, unseen {unseen:.1f}%, harmonic mean {harmonic:.1f}%"]
    lines = [line.format(**record) for line in lines]
    lines += _estimate(record) if "interval" in record else []
    lines += [_declining(record)] if record.get("declines") else []
    lines += [f"chosen: {record['chosen']}"] if details or not is_estimate else []
    if record["skipped"]:
        lines += [f"skipped {len(record['skipped'])} unreadable image(s)"]
    if details:
        lines += [f"{title}: {record[key]:.3g}" for key, title in MEASURES.items() if key in record]
        lines += [f"{value:5.1f}%  {name}" for name, value in record["per_class"].items()]
    return "\n  ".join(lines)
