"""Data sets in their publishers' layouts, in miniature."""

import numpy as np
import pytest
from PIL import Image

from dawn.errors import InvalidInput
from experiments import catalogue


def pictures(folder, *names):
    for level, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (20 + level, 30), (255, 0, 0)).save(folder / name)


def test_class_folders(tmp_path):
    pictures(tmp_path / "own", "train/cat/1.PNG", "train/dog/1.jpg", "train/dog/2.png", "test/dog/1.png")
    (tmp_path / "own/train/cat/._1.png").write_bytes(b"what macOS leaves behind")
    found = catalogue.load("own", tmp_path)
    assert (found.shape, found.y_train.tolist(), found.y_test.tolist()) == ((3, 32, 32), [0, 1, 1], [1])
    assert found.x_train[0, :, 0, 0].tolist() == [1, -1, -1]


def test_gtsrb_keeps_the_frames_of_a_track_together(tmp_path):
    frames = [
        f"Final_Training/Images/0000{c}/0000{t}_0000{f}.ppm" for c in (0, 1) for t in (0, 1) for f in (0, 1)
    ]
    pictures(tmp_path / "gtsrb", *frames, "Final_Test/Images/00000.ppm")
    (tmp_path / "gtsrb/GT-final_test.csv").write_bytes(b"Filename;Width;ClassId\r\n00000.ppm;20;1\r\n")
    found = catalogue.load("gtsrb", tmp_path)
    first, second = found.split(0, 4, 4)
    assert found.y_test.tolist() == [1] and not {*found.groups[first]} & {*found.groups[second]}


def test_caltech256_drops_the_clutter(tmp_path):
    names = [f"{name}/{n}.jpg" for name in ("001.ak47", "002.flag", "257.clutter") for n in range(5)]
    pictures(tmp_path / "caltech256", *names)
    found = catalogue.load("caltech256", tmp_path)
    assert (found.classes, len(found.y_train), len(found.y_test)) == (2, 8, 2)


def test_cifar10s_binary_version(tmp_path):
    (tmp_path / "cifar10").mkdir()
    for name in ("data_batch_1.bin", "test_batch.bin"):
        (tmp_path / "cifar10" / name).write_bytes(bytes([7] + [255] * 1024 + [0] * 2048))
    found = catalogue.load("cifar10", tmp_path)
    assert found.y_test.tolist() == [7] and found.x_test[0, :, 5, 5].tolist() == [1, -1, -1]


def test_adult_has_a_comment_and_full_stops_in_its_test_file(tmp_path):
    line = "{}, Private, 9, HS, 9, Single, Sales, Own, White, Male, 0, 0, 40, {}, {}\n"
    (tmp_path / "adult").mkdir()
    (tmp_path / "adult/adult.data").write_text(
        line.format(30, "Peru", "<=50K") + line.format(50, "?", ">50K") + "\n"
    )
    (tmp_path / "adult/adult.test").write_text("|1x3 comment\n" + line.format(40, "Peru", ">50K."))
    found = catalogue.load("adult", tmp_path)
    assert (found.y_train.tolist(), found.y_test.tolist(), found.shape) == ([0, 1], [1], (15,))


def test_celeba_has_a_second_domain(tmp_path):
    pictures(tmp_path / "celeba/img", "1.jpg", "2.jpg", "3.jpg")
    (tmp_path / "celeba/list_attr_celeba.txt").write_text(
        "3\nSmiling Young\n1.jpg 1 1\n2.jpg -1  1\n3.jpg  1 -1\n"
    )
    found = catalogue.load("celeba", tmp_path)
    assert (found.y_train.tolist(), found.other_domain.tolist()) == ([0, 1], [True, False])


def test_bad_files_are_named(tmp_path):
    (tmp_path / "cut.npz").write_bytes(b"PK\3\4")
    np.savez(tmp_path / "names.npz", x_train=np.zeros((2, 3)), y_train=["a", "b"])
    pictures(tmp_path / "torn", "train/a/1.png", "train/b/1.png", "test/a/1.png")
    (tmp_path / "torn/train/b/1.png").write_bytes(b"\x89PNG")
    for name, cause in {
        "cut": "not a whole",
        "names": "class number",
        "torn": "1.png",
        "absent": "--data",
    }.items():
        with pytest.raises(InvalidInput, match=cause):
            catalogue.load(name, tmp_path)
