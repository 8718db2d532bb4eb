import click

from pathwood_services.cli import hosting


@click.group()
def main() -> None:
    pass


main.add_command(hosting.serve)
main.add_command(hosting.worker)
