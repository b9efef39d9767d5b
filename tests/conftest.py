import pytest
import torch
from authors.make_checkpoint import seeded_state
from scenes import Studio, landscape

from freemef_core.cli import main


@pytest.fixture
def studio(tmp_path):
    return Studio(tmp_path)


@pytest.fixture
def bracket(studio):
    """Three small tripod frames, two stops apart."""
    return studio.shoot(landscape(96, 128))


@pytest.fixture
def freemef(capsys):
    """Run the command line. Gives its exit status and what it said on standard error."""

    def run(*arguments):
        return main([str(argument) for argument in arguments]), capsys.readouterr().err

    return run


@pytest.fixture(scope="session")
def authors_checkpoint(tmp_path_factory):
    """The authors' layout, with seeded stand-in values."""
    path = tmp_path_factory.mktemp("authors") / "FreeMEF.pth"
    torch.save({"params": seeded_state(0), "params_ema": seeded_state(1)}, path)
    return path
