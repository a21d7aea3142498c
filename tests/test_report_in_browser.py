"""The report as Chromium shows it."""

import shutil

import numpy as np
import plain_forest
import pytest
from harness import SPIRALS, ingot
from selenium import webdriver
from selenium.webdriver.common.by import By
from test_report import hostile_model
from text_graph import TextGraph

IS_IN_VIEW = """const box = arguments[0].getBoundingClientRect();
return box.width > 0 && box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth"""


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    # Chromium's sandbox does not start as root, as in a container.
    for flag in ["--headless", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1400,700"]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_report(model, *flags):
        ingot("report", model, "-o", tmp_path / "report.html", *flags)
        browser.get((tmp_path / "report.html").as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource').length") == 0
        return browser

    return open_report


def rows_of(page, table):
    rows = page.find_elements(By.CSS_SELECTOR, f"{table} tr")
    return [[cell.text for cell in row.find_elements(By.CSS_SELECTOR, "th, td")] for row in rows]


def test_a_kernel_and_its_layer_lead_to_each_other(show, tmp_path):
    graph = TextGraph()
    last = graph.input("x", [None, 4])
    for index in range(40):
        last = graph.node("Tanh", graph.node("MatMul", last, graph.constant(np.eye(4)[::-1] + 1), name=f"dense{index}"))
    page = show(graph.save(tmp_path / "m.pbtxt"))
    table, drawing = (page.find_element(By.TAG_NAME, tag).rect for tag in ("main", "aside"))
    assert table["x"] + table["width"] <= drawing["x"] + 1
    assert page.execute_script(
        "return [...document.querySelectorAll('main, aside')].every(e => e.scrollWidth <= e.clientWidth)"
    )

    link = page.find_element(By.LINK_TEXT, "dense39")
    box = page.find_element(By.ID, link.get_attribute("href").partition("#")[2])
    assert not page.execute_script(IS_IN_VIEW, box)
    link.click()
    assert page.execute_script(IS_IN_VIEW, box)
    assert "dense39" in box.text
    box.click()
    assert "dense39" in page.find_element(By.CSS_SELECTOR, "tr:target").text


def test_a_forest(show, tmp_path):
    random = np.random.default_rng(0)
    (tmp_path / "m.xml").write_text(plain_forest.as_tmva([plain_forest.random_tree(random, 2, 3) for _ in range(5)], 2))
    facts = dict(rows_of(show(tmp_path / "m.xml"), "main > table:first-of-type"))
    assert facts["Trees"].startswith("5, with ")
    assert facts["Features"] == "2: v0, v1"


def test_launches_are_those_of_the_ptx(show, tmp_path):
    ingot("compile", SPIRALS, "-o", tmp_path, "--device=cuda")
    page = show(SPIRALS, "--device=cuda")
    launches = rows_of(page, "#launches")[1:]
    assert len(launches) == (tmp_path / "net.ptx").read_text().count(".entry")
    assert all("MatMul" in layers for _, _, layers, *_ in launches)
    assert not show(SPIRALS).find_elements(By.ID, "launches")


def test_a_size_from_data(show, tmp_path):
    graph = TextGraph()
    graph.node("Where", graph.node("Greater", graph.input("x", [None, 3]), graph.constant(0)), name="hits")
    ((size, layer, bound, now),) = rows_of(show(graph.save(tmp_path / "m.pbtxt"), "--batch=5"), "#sizes")[1:]
    assert (layer, "batch" in bound, now) == ("hits", True, "15")
    assert size.startswith("?")


@pytest.mark.parametrize("op", ["Tanh", "<b>Odd"])
def test_names_stay_text(show, tmp_path, op):
    page = show(hostile_model(tmp_path / "m.pbtxt", op))
    assert not page.find_elements(By.CSS_SELECTOR, "script, img")
    assert '<script>alert("1")</script>' in page.find_element(By.TAG_NAME, "main").text
