import shutil

import pytest


@pytest.fixture
def planted(checkout, repository, monkeypatch):
    """A repository whose main is a folder of examples/, and whose HEAD has one edit of it."""
    monkeypatch.setenv("PIP_CONSTRAINT", str(checkout / "requirements.lock"))

    def plant(example, file, old, new, quiet=None):
        """The `quiet` row gets few rounds however noisy the machine, unless it plainly changed."""
        ignored = shutil.ignore_patterns("__pycache__", ".perfwatch", ".asv")
        source = checkout / "examples" / example
        shutil.copytree(source, repository.path, ignore=ignored, dirs_exist_ok=True)
        if quiet:
            with (repository.path / "perfwatch.toml").open("a") as settings:
                settings.write(f"\n[[benchmark]]\npattern = '{quiet}'\ninformational = true\n")
        repository.commit()
        monkeypatch.chdir(repository.path)
        repository.git("switch", "--quiet", "--create", "planted")
        text = (repository.path / file).read_text()
        assert text.count(old) == 1
        repository.commit({file: text.replace(old, new)})
        return repository

    return plant
