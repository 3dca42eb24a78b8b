import click

from bench import (
    ablation,
    accuracy,
    cluster,
    commands,
    headline,
    kills,
    network,
    peers,
    scale,
    trust,
)


@click.group()
def main() -> None:
    """fvpipe's benchmarks. Run them while nothing else uses the machine."""


for command in (
    peers.peers, headline.headline, commands.commands, scale.scale, cluster.cluster, kills.kills,
    ablation.ablation, accuracy.accuracy, network.network, trust.trust,
):  # fmt: skip
    main.add_command(command)

if __name__ == "__main__":
    main()
