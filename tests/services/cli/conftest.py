import json

import pytest
from click.testing import CliRunner

from pathwood_services.cli.main import main


@pytest.fixture
def run(server):
    def run(*arguments, code=0, stdin=None):
        result = CliRunner().invoke(
            main,
            list(map(str, arguments)),
            stdin,
            {"PATHWOOD_ADDRESS": server.address},
            catch_exceptions=False,
        )
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def ask(run):
    return lambda *arguments, **options: json.loads(run(*arguments, "--json", **options).stdout)
