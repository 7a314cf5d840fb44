import shutil

import pytest


@pytest.fixture
def planted(checkout, repository, monkeypatch):
    """A repository whose main is a folder of examples/, and whose HEAD has one edit of it."""
    monkeypatch.setenv("PIP_CONSTRAINT", str(checkout / "requirements.lock"))

    def plant(example, file, old, new):
        ignored = shutil.ignore_patterns("__pycache__", ".perfwatch", ".asv")
        source = checkout / "examples" / example
        shutil.copytree(source, repository.path, ignore=ignored, dirs_exist_ok=True)
        repository.commit()
        repository.git("switch", "--quiet", "--create", "planted")
        text = (repository.path / file).read_text()
        assert text.count(old) == 1
        repository.commit({file: text.replace(old, new)})
        return repository

    return plant
