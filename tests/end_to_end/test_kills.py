from benchmarks import kills


def test_one_kill_of_each_process_loses_nothing(tmp_path):
    found = kills.run(tmp_path, len(kills.TARGETS))
    assert all(found["acknowledged"].values()) and not any(found["lost"].values()), found
    assert "demonstrated" not in found["outcomes"]
