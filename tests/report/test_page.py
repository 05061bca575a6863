"""The page: its size, and how it behaves in a browser. Without Chromium those tests are skipped."""

import contextlib
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from command_line import line_of
from triton_running import faultless
from watching import ELEMENTS, SOURCE, module, watched

import lanewise as lw
from lanewise.report.page import page_html
from lanewise.results.findings import Finding
from lanewise.results.kernels import LaunchShape
from lanewise.results.runs import KernelRun, RunResult

HOSTILE = '</script><img src=x onerror="window.injected = 1"><!--{{ 7 * 7 }}'
STRIDED = line_of(SOURCE, "strided </script><b>bold</b>")
OFFLINE = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    path = shutil.which("chromium") or pytest.skip("there is no chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE.split())


@pytest.fixture
def show(browser, tmp_path):
    """Opens a result's page, which must ask for nothing, log nothing and run no text as code."""

    @contextlib.contextmanager
    def opened(result, files=(), width=1280, **options):
        file = tmp_path / "page.html"
        file.write_text(page_html(result, files), encoding="utf-8")
        page, heard = browser.new_page(viewport={"width": width, "height": 900}, **options), []
        page.on("request", lambda it: heard.append(it.url))
        page.on("console", lambda it: heard.append(it.text))
        page.on("pageerror", lambda it: heard.append(it.stack))
        page.goto(file.as_uri())
        assert heard == [file.as_uri()]  # or each step below would wait 30 s for its element
        yield page
        assert heard == [file.as_uri()]
        assert page.evaluate("[window.injected, document.images.length]") == [None, 0]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert not re.search(r"NaN|undefined(?! value)|Infinity(?! Cache)", page.inner_text("main"))
        page.close()

    return opened


def result_of(*launches, **options):
    return watched(*launches, **options)._result()


@pytest.fixture(scope="module")
def columns():
    return result_of(("columns", 100, 64, 0))


def test_a_file_deep_in_folders_keeps_its_name_and_line():
    file = "/deep" * 100 + "/scan.hip"
    findings = (Finding("race", "error", "a race", file=file, line=7),)
    html = page_html(RunResult("", False, None, "none", findings=findings), [file, "lib/util.hip"])
    assert "<h1>scan.hip, util.hip</h1>" in html
    assert "/deep/scan.hip:7" in html


def test_a_page_of_any_run_stays_under_5_mb_and_says_what_it_left_out():
    result = result_of(("long_loop", 2, 1024, 300), chip="gfx942")
    kernels = tuple(replace(result.kernels[0], full_name=f"k{at}" * 9999) for at in range(1000))
    findings = tuple(Finding("race", "error", "<" * 99_999, line=at) for at in range(1000))
    html = page_html(replace(result, kernels=kernels, findings=findings))
    assert 1_000_000 < len(html.encode()) < 5_000_000
    assert "976 more kernels" in html and "900 more findings" in html


def test_a_report_saves_its_page_or_says_why_not(tmp_path):
    report = watched(("count_up", 1, 1, 0))
    report.save_html(tmp_path / "page.html")
    assert "count_up" in (tmp_path / "page.html").read_text(encoding="utf-8")
    with pytest.raises(lw.InputError, match="cannot write"):
        report.save_html(tmp_path / "nowhere" / "page.html")


def test_a_click_on_a_thread_shows_its_elements(show, columns):
    with show(columns) as page:
        page.get_by_label("block 99", exact=True).click()
        page.get_by_label("thread 34", exact=True).click()
        thread = 99 * 64 + 34
        assert page.locator("#touched button").all_inner_texts() == [
            f"reads in[{3 * thread}]",
            "writes tile[2][1]",
            "reads tile[2][1]",
            f"writes out[{thread}]",
        ]
        assert "WGP 3 of the chip's 32, CU 1, SIMD 1" in page.inner_text("#threads")
        page.get_by_label("block 70", exact=True).click()
        assert "not recorded" in page.inner_text("#touched")


def test_a_wave_steps_through_lines_banks_and_masks_by_keyboard(show, columns):
    with show(columns) as page:
        page.locator("#block-map [tabindex='0']").focus()
        for key in ("ArrowDown", "ArrowRight"):
            page.keyboard.press(key)
        assert "Thread 33 of block 0: wave 1, lane 1" in page.inner_text("#touched")
        page.get_by_text("Next access").focus()
        page.keyboard.press("Home")
        seen = []
        for _ in range(4):
            page.keyboard.press("Enter")
            seen.append(f"{page.inner_text('#exec')[:15]} {page.inner_text('.cost').split(':')[0]}")
        assert seen == [
            "EXEC 0xffffffff 12 sectors in 3 cache lines",
            "EXEC 0xffffffff 32 passes through the 32 banks, where 1 would do",
            "EXEC 0x0000001f 5 passes through the 32 banks, where 1 would do",
            "EXEC 0x0000001f 1 sector in 1 cache line",
        ]


def test_the_gutter_switches_and_a_line_shows_its_machine_code(show, columns):
    with show(columns) as page:
        row = page.get_by_role("option").filter(has_text="</script><b>bold</b>")
        for metric, shown in (("Bank conflicts", "32×"), ("Bytes wasted", "67%")):  # noqa: RUF001
            page.get_by_role("button", name=metric).click()
            assert row.locator(".gutter").inner_text() == shown
        row.click()
        assert "global_load_b32" in "".join(page.locator(".instruction.chosen").all_inner_texts())
        page.keyboard.press("ArrowDown")
        assert page.inner_text(".facts").startswith(f"Line {STRIDED + 1}")


def test_more_waves_hide_more_latency(show, columns):
    with show(columns) as page:
        busy = []
        for key in ("Home", "End"):
            page.locator("#resident").press(key)
            busy.append(int(re.search(r"executes (\d+)%", page.inner_text("#timeline"))[1]))
        assert 4 * busy[0] < busy[1] <= 100


def test_the_theme_follows_the_system_until_it_is_switched(show, columns):
    with show(columns, color_scheme="dark") as page:
        red = "Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
        assert page.evaluate(red) < 50
        page.get_by_text("Light theme").press("Enter")
        assert page.evaluate(red) > 200


def test_the_page_opens_on_the_thread_that_overran(show):
    result = result_of(("overrun", 400, 64, 25_599), out=np.zeros(25_599, np.float32))
    with show(result) as page:
        assert "one too many" in page.inner_text(".finding")
        assert "writes out[25599], out of bounds" in page.inner_text("#touched")


@pytest.mark.parametrize("chip", ["gfx1201", "gfx942", "h100"])
def test_every_step_of_odd_kernels_is_drawn_at_a_phones_width(show, chip):
    launches = [
        ("oddities", 1, 50, 0),
        ("count_up", (2, 3, 2), (3, 2, 2), 0),
        ("long_loop", 1, 1, 3),
    ]
    with show(result_of(*launches, chip=chip), width=360) as page:
        for name, *_ in launches:
            page.get_by_role("button", name=name).click()
            assert name in page.inner_text("#time")
            slider = page.get_by_label("Step", exact=True)
            for step in range(int(slider.get_attribute("max")) + 1):
                slider.fill(str(step))
                assert "NaN" not in page.inner_html("#wave") and page.inner_text("#exec")


def test_names_stay_text(show, columns):
    kernel = replace(columns.kernels[0], name=HOSTILE, full_name=HOSTILE + "\udcff")
    finding = Finding("race", "error", f"{HOSTILE}\n{HOSTILE}", HOSTILE, HOSTILE, HOSTILE, 1)
    result = replace(columns, kernels=(kernel, kernel), findings=(finding,))
    with show(result, [HOSTILE], width=360) as page:
        assert page.inner_text("h1") == HOSTILE.partition("/")[2]
        for part in ("#findings", "#kernels", "#time", "#source"):
            assert HOSTILE in page.inner_text(part)
    with show(result, width=360) as page:
        assert page.inner_text("h1") == HOSTILE


def test_a_run_on_a_gpu_shows_its_time_and_its_source_and_no_figures(show):
    kernel = KernelRun("columns", "columns", LaunchShape((1, 1, 1), (1, 1, 1)), 1, 2.5, "measured")
    with show(RunResult("gpu:0", False, 0, "none", kernels=(kernel,)), [str(SOURCE)]) as page:
        assert "2.5 usmeasured" in page.inner_text("#time")
        assert "window.injected" in page.inner_text("#source")
        assert "--explain" in page.inner_text("#roofline") and not page.locator("main svg").count()


@pytest.fixture(scope="module")
def twins():
    x = torch.ones(1024)
    with faultless() as report:
        module("gfx1201").columns[100, 64](*np.ones((2, ELEMENTS), np.float32), 0)
        doubled[(1,)](x, 512, num_warps=2)
        doubled[(1,)](x, 16, num_warps=2)
    return report._result()


@triton.jit
def doubled(x, BLOCK: tl.constexpr):
    at = x + tl.arange(0, BLOCK)
    tl.store(at, tl.load(at) * 2)


@pytest.mark.triton
@pytest.mark.parametrize("width", [360, 1280])
def test_a_tile_is_spread_as_the_recording_says(show, twins, width):
    with show(twins, width=width) as page:
        page.get_by_role("button", name="BLOCK=512").click()
        assert page.locator(".equation b").all_inner_texts() == ["512", "2", "32", "8"]
        page.locator("#tiles rect").nth(133).click()
        assert page.inner_text("#held").startswith("Thread 33 (wave 1, lane 1) holds [132] [133]")
        assert "reads x[132..135]" in page.inner_text("#touched")
        assert page.locator("#tiles rect.held").count() == 8
        page.get_by_role("button", name="BLOCK=16").click()
        assert "4 threads hold each element" in page.inner_text("#tiles")
        page.get_by_role("button", name="columns").click()
        assert page.locator("#tiles").is_hidden()


@pytest.mark.triton
def test_a_triton_kernel_is_set_beside_the_hip_one(show, twins):
    with show(twins) as page:
        page.get_by_role("button", name="BLOCK=512").click()
        assert page.locator(".compared p").all_inner_texts()[:2] == ["Triton", "HIP"]
        assert "tl.store(at" in page.inner_text("#twins") and "tile[" in page.inner_text("#twins")
        page.locator("#twins select").select_option(label="doubled<fp32, BLOCK=16>, 1 block")
        assert page.locator(".compared p").all_inner_texts()[:2] == ["Triton", "Triton"]
