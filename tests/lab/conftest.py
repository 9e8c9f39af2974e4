import pytest
from click.testing import CliRunner

from model_export.cli import main


@pytest.fixture(scope="session")
def lab():
    """Runs `papscreen-lab`, and expects this exit status."""

    def run(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert status == 0 or len(result.output.splitlines()) == 1
        return result

    return run
