"""The hash that tells a cache whether its sources have changed."""

import shutil

import pytest

from warploom.arch.hashing import sources_hash


def test_it_follows_names_contents_and_tools_but_not_the_place(tmp_path):
    (root := tmp_path / "a").mkdir()
    (root / "x.py").write_text("1")
    seen = [sources_hash(root), sources_hash(root, tools=["numpy"])]
    assert sources_hash(shutil.copytree(root, tmp_path / "b")) == seen[0]
    (root / "test_x.py").write_text("2")
    seen.append(sources_hash(root))
    (root / "x.py").write_text("3")
    seen.append(sources_hash(root))
    (root / "x.py").rename(root / "y.py")
    seen.append(sources_hash(root))
    assert len(set(seen)) == len(seen)


def test_a_part_of_the_package_that_has_moved_is_an_error():
    with pytest.raises(FileNotFoundError, match="no nowhere"):
        sources_hash("nowhere")
