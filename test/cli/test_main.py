import subprocess
import sys
from xml.etree import ElementTree

import pytest

from rgbt_tracker_ros import __version__
from rgbt_tracker_ros.cli.main import SUBCOMMANDS, main
from rgbt_tracker_ros.resources import resource_path


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_every_help_gives_an_example(name, capsys):
    with pytest.raises(SystemExit) as ended:
        main([name, "--help"])
    assert ended.value.code == 0
    assert f"  rgbt-tracker {name}" in capsys.readouterr().out


def test_bad_input_is_one_line(tmp_path, capsys):
    assert main(["align", str(tmp_path / "nothing"), "--out", str(tmp_path / "rig.yaml")]) == 2
    assert capsys.readouterr().err == f"rgbt-tracker align: error: {tmp_path / 'nothing'} does not exist\n"


def test_a_missing_opencv_gets_its_remedy():
    program = "import sys, runpy; sys.modules['cv2'] = None; runpy.run_module('rgbt_tracker_ros', run_name='__main__')"
    result = subprocess.run([sys.executable, "-c", program, "align"], capture_output=True, text=True)
    assert result.returncode == 2
    assert result.stderr.count("\n") == 1 and "opencv-python-headless" in result.stderr


def test_the_package_and_its_manifest_have_one_version():
    assert ElementTree.parse(resource_path("package.xml")).findtext("version") == __version__
