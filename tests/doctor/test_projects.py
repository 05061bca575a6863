"""The change that the doctor proposes to a pyproject.toml."""

import random
import tomllib

import pytest

from lanewise.doctor.installing import index_of, project_diff, with_architecture
from lanewise.doctor.packages import Package

WHEELS = ["amd-torch-device-gfx1100", "amd-torch-device-gfx110x", "rocm-sdk-device-gfx1100"]
GFX1201 = ["amd-torch-device-gfx1201", "amd-torch-device-gfx12-0", "rocm-sdk-device-gfx1201"]


def changed(text, wheels=WHEELS, installed=("gfx1100",)):
    arch = wheels[0].rpartition("-")[2]
    return tomllib.loads(with_architecture(text, arch, wheels, installed))


@pytest.mark.parametrize("seed", range(60))
def test_a_project_that_names_each_wheel_in_any_layout(seed):
    draw = random.Random(seed)
    quote, end = draw.choice("'\""), draw.choice(["\n", "\r\n"])
    gap = draw.choice([", ", f",{end}    ", f",  # why{end}\t"])
    names = draw.sample([*GFX1201, "numpy", "rocm[devel, device-gfx1201]"], 5)
    listed = gap.join(f"{quote}{name}==1{quote}" for name in names) + draw.choice(["", ",", gap])
    sources = [f'{name} = {{ index = "amd" }}' for name in GFX1201]
    text = end.join(["[project]", f"dependencies = [{listed}]", "[tool.uv.sources]", *sources])
    wheels = draw.choice([WHEELS, ["amd-torch-device-gfx942", "rocm-sdk-device-gfx942"]])
    arch, keeps = wheels[0].rpartition("-")[2], draw.random() < 0.5

    project = changed(text, wheels, [arch, *["gfx1201"] * keeps])

    wanted = [*wheels, *GFX1201 * keeps]
    rocm = f"rocm[devel,{'device-gfx1201,' * keeps}device-{arch}]"
    assert sorted(project["project"]["dependencies"]) == sorted(
        f"{it}==1" for it in [*wanted, "numpy", rocm]
    )
    assert sorted(project["tool"]["uv"]["sources"]) == sorted(wanted)


def test_a_project_with_no_extras_gains_them_in_its_requirements_only():
    project = changed(
        '[project]\nkeywords = ["torch"]\ndependencies = ["torch>=2", "torchaudio", "torch-foo"]\n'
        '[dependency-groups]\ngpu = ["rocm[devel]"]\n[[tool.uv.index]]\nname = "rocm"\n'
    )
    assert project == {
        "project": {
            "keywords": ["torch"],
            "dependencies": ["torch[device-gfx1100]>=2", "torchaudio", "torch-foo"],
        },
        "dependency-groups": {"gpu": ["rocm[devel,device-gfx1100]"]},
        "tool": {"uv": {"index": [{"name": "rocm"}]}},
    }


@pytest.mark.parametrize(
    "content",
    [
        b'[project]\ndependencies = ["torch"]\n',
        b'[project]\ndependencies = ["torch[device-gfx1100]"]\n',
        b'[project]\ndependencies = ["rocm"\n',
        b"\xff\xfe\0",
        b"a = " + b"[" * 5000,
    ],
    ids=["unrelated", "right", "broken", "binary", "deep"],
)
def test_no_diff_where_none_would_help(tmp_path, content):
    (tmp_path / "pyproject.toml").write_bytes(content)
    assert project_diff(tmp_path / "pyproject.toml", "gfx1100", WHEELS, ["gfx1100"]) == []


def test_a_password_stays_out_of_the_diff(tmp_path):
    project = tmp_path / "pyproject.toml"
    project.write_text('[project]\ndependencies = ["rocm"]\n[tool.x]\nurl = "https://me:hush@x"\n')
    diff = "\n".join(project_diff(project, "gfx1100", WHEELS, []))
    assert "+dependencies" in diff and "hush" not in diff


@pytest.mark.parametrize(
    ("version", "part"),
    [
        ("2.13.0+rocm10.0.0", "stable."),
        ("2.14.0+rocm10.1.0a20260901", "nightly."),
        ("2.12.0+rocm7.14.0", "//repo."),
        ("7.15.0a20260630", "nightlies."),
        ("2.13.0+cu130", "stable."),
    ],
)
def test_the_index_is_the_one_that_has_the_installed_release(tmp_path, version, part):
    assert part in index_of(Package("torch", version, tmp_path))
