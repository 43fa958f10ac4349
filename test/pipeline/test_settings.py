from pathlib import Path

import pytest

from rgbt_tracker_ros.pipeline.reference import reference_page
from rgbt_tracker_ros.pipeline.settings import NodeSettings, load_settings, parameter_text

ROOT = Path(__file__).resolve().parents[2]


def loaded(tmp_path, text):
    (tmp_path / "p.yaml").write_text(text)
    return load_settings(tmp_path / "p.yaml")


def test_the_reference_page_is_current():
    remedy = "run: python -m rgbt_tracker_ros.pipeline.reference > docs/parameters.md"
    assert (ROOT / "docs" / "parameters.md").read_text(encoding="utf-8") == reference_page(), remedy


def test_the_shipped_file_holds_the_defaults():
    assert load_settings(ROOT / "config" / "tracker.yaml") == NodeSettings()


def test_written_parameters_read_back(tmp_path):
    settings = NodeSettings().updated({"initial_box": [1, 2.5, 3, 4], "sync.slop": 1e-5, "weights": "1e5"})
    (tmp_path / "p.yaml").write_text(parameter_text(settings.values()))
    assert load_settings(tmp_path / "p.yaml") == settings


@pytest.mark.parametrize("node", ["rgbt_tracker", "/**", "/robot/rgbt_tracker", "/**/rgbt_tracker"])
def test_a_file_is_read_as_ros_reads_it(tmp_path, node):
    text = "camera:\n ros__parameters: {fps: 9}\n"
    text += f"{node}:\n ros__parameters:\n  use_sim_time: true\n  sync: {{slop: 1e-2}}"
    assert loaded(tmp_path, text).sync.slop == 0.01


def test_a_choice_is_read_as_people_type_it(tmp_path):
    settings = loaded(tmp_path, "/**:\n ros__parameters: {tracker: RAMCT, ramct: {size_search: off}}")
    assert (settings.tracker, settings.ramct.size_search) == ("ramct", "off")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("/**:\n ros__parameters: {sync: {polcy: exact}}", "did you mean 'sync.policy'"),
        ("/**:\n ros__parameters: {initial_box: [1, 2, 3]}", "initial_box must be"),
        ("/**:\n ros__parameters: {initial_box: [1, 2, 0, 4]}", "initial_box must be"),
        ("/**:\n ros__parameters: {calibration: c.yaml, alignment: tf}", "choose one"),
        ("tracker: ramct", "ros__parameters"),
        ("", "ros__parameters"),
        ("a: [", "p.yaml"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        loaded(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (
            "/front/rgbt_tracker: {ros__parameters: {threads: 2}}\n"
            "rear: {rgbt_tracker: {ros__parameters: {backlog: 3}}}",
            "/front/rgbt_tracker and /rear/rgbt_tracker",
        ),
        ("/**: {ros__parameters: {rgbt: {found_above: 0.5}}}", "found_above, 0.5, must be at least uncertain_below"),
        ("/**: {ros__parameters: {sync: {thermal_offset: 1e300}}}", "thermal_offset must be at most"),
        ("/**: {ros__parameters: {timeout: 1" + "0" * 400 + "}}", "timeout must be finite"),
    ],
)
def test_a_file_that_cannot_be_meant_is_refused(tmp_path, text, cause):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        load_settings(tmp_path / "p.yaml")
