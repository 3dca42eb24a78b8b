"""The examples that end each command's help."""

EXAMPLES = {
    "": ["train photos --out model.h5", "predict model.h5 new-photos", "report --dataset demo"],
    "fetch": ["fetch cub"],
    "init": ["init photos --out ."],
    "extract": ["extract --dataset cub"],
    "fit": ["fit --dataset cub --features 64k"],
    "encode": [
        "encode --dataset cub --features 4k --out vectors.h5",
        "encode new-photos --encoder model.h5 --out vectors.h5",
    ],
    "embed": ["embed --dataset cub --word-vectors vectors.txt"],
    "train": [
        "train photos --out model.h5",
        "train --names fox,wolf --out model.h5",
        "train --dataset cub --method ale --features 64k",
    ],
    "report": ["report --dataset cub --table 2"],
    "compare": ["compare --dataset cub --method ale --method prototypes --out table"],
    "predict": [
        "predict model.h5 new-photos --csv answers.csv --page answers.html",
        "predict model.h5 --examples more-photos --save grown.h5",
    ],
    "search": ["search model.h5 photos --attribute stripes --sheet stripes.jpg"],
    "review": ["review photos --page review.html"],
    "status": ["status report --table 1"],
    "clean": ["clean --unused"],
}


def epilog(command: str = "") -> str:
    """\\b keeps click from joining the lines."""
    return "\n".join(["\b", "For example:", *(f"  fvpipe {line}" for line in EXAMPLES[command])])
